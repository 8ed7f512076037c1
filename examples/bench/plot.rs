//! Draws the output of `--sweep`: the speed-up over cudarc by size.

use crate::Result;

const COLOURS: [&str; 3] = ["#1a6fb5", "#c2571a", "#2e8b57"];

fn x(bytes: f64) -> f64 {
    60.0 + (bytes.log2() - 6.0) * 26.0
}

fn y(faster: f64) -> f64 {
    320.0 - faster * 36.0
}

fn text(x: f64, y: f64, attributes: &str, words: &str) {
    println!(r#"<text x="{x:.0}" y="{y:.0}" {attributes}>{words}</text>"#);
}

pub fn print(files: &[&str]) -> Result<()> {
    println!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 370" font-family="sans-serif" font-size="13">"#
    );
    println!(r#"<rect width="720" height="370" fill="white"/>"#);
    text(60.0, 20.0, r#"font-weight="bold""#, "Host-to-host saxpy: times faster than cudarc");
    text(372.0, 362.0, r#"text-anchor="middle""#, "bytes in each vector");
    for faster in 0..=8 {
        let (y, colour) = (y(faster.into()), if faster == 1 { "#555" } else { "#ddd" });
        println!(r#"<path d="M60 {y}H684" stroke="{colour}"/>"#);
        text(52.0, y + 4.0, r#"text-anchor="end""#, &format!("{faster}×"));
    }
    for shift in (6..=30).step_by(4) {
        let label = format!("{} {}", 1 << (shift % 10), ["B", "KiB", "MiB", "GiB"][shift / 10]);
        text(x((1u64 << shift) as f64), 340.0, r#"text-anchor="middle""#, &label);
    }
    for (index, (file, colour)) in files.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let (mut points, mut cores) = (String::new(), 0.0);
        for line in std::fs::read_to_string(file)?.lines().skip(1) {
            let row =
                line.split('\t').map(str::parse).collect::<std::result::Result<Vec<f64>, _>>()?;
            let [bytes, ours, cudarc, _, on] = row[..] else {
                return Err(format!("{file} is not a sweep").into());
            };
            points += &format!("{:.1},{:.1} ", x(bytes), y(cudarc / ours));
            cores = on;
        }
        println!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2.5"/>"#,
            points.trim_end()
        );
        text(
            72.0,
            56.0 + 18.0 * index as f64,
            &format!(r#"fill="{colour}""#),
            &format!("{cores} cores"),
        );
    }
    println!("</svg>");
    Ok(())
}
