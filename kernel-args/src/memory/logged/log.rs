//! Which calls are logged, and where the lines go.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;

use super::reduce::Reducer;
use crate::Result;
use crate::driver::{Current, Relaxed};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct LogSetting {
    shows_values: bool,
    pattern: String,
}

impl LogSetting {
    /// The outer `None` if it is no setting, and the inner one if it turns the log off.
    pub fn parse(text: &str) -> Option<Option<Self>> {
        let (mode, pattern) = text.split_once(':').unwrap_or((text, ""));
        let on = |shows_values| Some(Self { shows_values, pattern: pattern.into() });
        match mode {
            "" | "0" if pattern.is_empty() => Some(None),
            "1" => Some(on(false)),
            "values" => Some(on(true)),
            _ => None,
        }
    }

    fn selects(&self, name: &str) -> bool {
        let is_in_name = |part: &str| {
            part.split('*').try_fold(name, |rest, text| Some(rest.split_once(text)?.1)).is_some()
        };
        let mut parts = self.pattern.split(',').map(str::trim).filter(|it| !it.is_empty());
        parts.clone().next().is_none() || parts.any(is_in_name)
    }
}

pub(crate) struct LaunchLog {
    setting: LogSetting,
    /// Only if it shows values.
    pub reducer: Option<Reducer>,
    /// Whether a launch has been marked for an output that is not finite, and for a NaN.
    pub marked: [AtomicBool; 2],
}

impl LaunchLog {
    pub fn new(current: Current<'_>, relaxed: &Relaxed, setting: LogSetting) -> Result<Self> {
        let reducer = setting.shows_values.then(|| Reducer::new(current, relaxed)).transpose()?;
        Ok(Self { setting, reducer, marked: Default::default() })
    }

    pub fn selects(&self, name: &str) -> bool {
        self.setting.selects(name)
    }
}

/// The log and the guard are for programs that were not changed for them, and so may have no logger.
pub(crate) fn say(target: &str, level: log::Level, message: &str) {
    if log::log_enabled!(target: target, level) {
        log::log!(target: target, level, "{message}");
    } else {
        // One write keeps the line whole. A closed pipe, as behind `head`, must not fail a launch.
        _ = io::stderr().write_all(format!("kernel-args: {message}\n").as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_selects_the_names_that_contain_one_of_its_parts() {
        let selected = |setting| {
            let setting = LogSetting::parse(setting).unwrap().unwrap();
            ["saxpy", "nn::norm<float>", "nn::norm<half>"].map(|name| setting.selects(name))
        };
        assert_eq!(selected("1"), [true; 3]);
        assert_eq!(selected("values:"), [true; 3]);
        assert_eq!(selected("1:nn::norm,"), [false, true, true]);
        assert_eq!(selected("values:norm*half, axp"), [true, false, true]);
        assert_eq!(selected("1:half*norm"), [false; 3]);
    }

    #[test]
    fn only_the_three_modes_are_settings() {
        assert_eq!(["", "0"].map(LogSetting::parse), [Some(None), Some(None)]);
        assert_eq!(["saxpy", ":saxpy", "2"].map(LogSetting::parse), [None, None, None]);
    }
}
