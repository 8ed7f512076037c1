//! How the launch log is turned on, and where it goes with no logger.

use kernel_args::*;

use crate::harness::*;
use crate::scenarios::guard::Guarded;
use crate::scenarios::rig as shared;

fn set_variable(value: &str) {
    // SAFETY: in the test's own process, no other thread reads the environment.
    unsafe { std::env::set_var("KERNEL_ARGS_LOG", value) };
}

#[test]
fn the_variable_turns_it_on_unless_the_builder_has_a_setting() {
    on_current_driver(|driver| {
        let is_on = |rig: Rig| log_lines(|| rig.assert_works()).concat().contains("kernel `");
        for (value, on) in [("", false), ("0", false), ("1", true), ("1:absent", false)] {
            set_variable(value);
            assert_eq!(is_on(driver.rig()), on);
            assert!(is_on(driver.rig_with(Runtime::builder().log_launches("values"))));
            assert!(!is_on(driver.rig_with(Runtime::builder().log_launches("0"))));
        }
        set_variable("saxpy");
        let parts = ["KERNEL_ARGS_LOG is `saxpy`", "as in `1:softmax`"];
        assert_error(Runtime::new(0), ErrorKind::InvalidValue, &parts);
    });
}

#[test]
fn with_no_logger_it_goes_to_standard_error() {
    prints("kernel-args: tests/driver/", || {
        Driver::Current.rig_with(Runtime::builder().log_launches("1")).assert_works();
    });
}

#[test]
fn a_launch_that_faults_is_named_and_has_its_values_from_before() {
    on_current_driver(|_| {
        let runtime = Runtime::builder().log_launches("values").build(0).unwrap();
        let strays = Guarded::on(shared::Rig::on(runtime));
        let parts = ["kernel `peek` faulted"];
        let lines =
            log_lines(|| assert_error(strays.peek(1 << 40, &[7]), ErrorKind::Fault, &parts));
        assert!(lines.concat().contains("`peek`:\n    words: 7 to 7\n"), "{lines:?}");
    });
}
