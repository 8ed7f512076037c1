//! A sequence that is drawn gives its last run as DOT.

use super::*;

scenarios!(with_pools:
    the_last_run_has_its_calls_its_buffers_and_its_cuts,
    a_read_has_an_edge_from_the_last_writer_of_each_part_of_its_range,
    a_long_run_shows_each_cut_by_length_and_has_the_graphs_of_any_other,
);

/// The lines that have `part`, without the places in the tests.
fn lines_with(sequence: &Sequence, part: &str) -> Vec<String> {
    let without_place = |line: &str| match line.split_once("tests/") {
        Some((start, rest)) => format!("{start}HERE{}", &rest[rest.find(":\\n").unwrap()..]),
        None => line.into(),
    };
    let dot = sequence.dot().unwrap();
    dot.lines().filter(|it| it.contains(part)).map(str::trim).map(without_place).collect()
}

fn the_last_run_has_its_calls_its_buffers_and_its_cuts(rig: &Rig) {
    let (on, library) = (&rig.stream, Library::new(rig));
    let (mut a, mut b) = (rig.zeros(on, 8).unwrap(), rig.zeros(on, 8).unwrap());
    let (mut plain, mut drawn) = (Sequence::new(rig, on), Sequence::new(rig, on).drawn());
    assert_eq!(drawn.dot(), None);
    let mut work = |run: &Run| {
        rig.mix(on, 8, 1, &[1; 8], &mut a)?;
        library.mix(on, LibraryMix::new(8, 1, &a, &mut b))?;
        run.flush()?;
        a.zero(on)?;
        rig.copy(on, 8, &b, &mut [0; 8])
    };
    plain.scope(&mut work).and_then(|()| drawn.scope(&mut work)).unwrap();
    assert_eq!(plain.dot(), None);
    drawn.scope(&mut work).unwrap();
    assert_eq!(lines_with(&drawn, "cut for a library call").len(), 1);

    drawn.scope(&mut work).unwrap();
    let nodes = [
        r#"subgraph cluster1 { label="graph 1"; n0 [label="mix\ngrid 1, block 256"] }"#,
        r#"subgraph cluster1 { label="graph 1"; n1 [label="LibraryMix"] }"#,
        r#"subgraph cluster2 { label="graph 2"; n2 [label="zero"] }"#,
        concat!(
            r#"n3 [label="copy\ngrid 1, block 256\noutside the graph at HERE:\nit has a host "#,
            r#"output, a `PinnedBuffer` or a large host input", color=firebrick]"#
        ),
        r#"cut1 [label="cut at HERE:\n`flush` was called", shape=note, color=firebrick]"#,
        r#"n0 -> n1 [label=" y → x\n u32[8]"]"#,
        r#"n1 -> n3 [label=" y → x\n u32[8]"]"#,
    ];
    assert_eq!(lines_with(&drawn, "label="), nodes);
    let order = ["n1 -> cut1 -> n2 [style=dotted]", "n2 -> n3 [style=dotted]"];
    assert_eq!(lines_with(&drawn, "dotted"), order);
}

fn a_read_has_an_edge_from_the_last_writer_of_each_part_of_its_range(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream).drawn());
    let (mut a, mut b) = (rig.zeros(on, 8).unwrap(), rig.zeros(on, 8).unwrap());
    let run = sequence.scope(|_| {
        rig.copy(on, 8, &[1; 8], &mut a)?;
        rig.copy(on, 4, &[2; 4], a.slice_mut(2..6)?)?;
        rig.copy(on, 2, a.slice(3..5)?, &mut b)?;
        rig.copy(on, 8, &a, &mut b)
    });
    run.unwrap();
    let edges = lines_with(&sequence, "→");
    assert_eq!(
        Vec::from_iter(edges.iter().map(|it| &it[..8])),
        ["n0 -> n3", "n1 -> n2", "n1 -> n3"]
    );
}

fn a_long_run_shows_each_cut_by_length_and_has_the_graphs_of_any_other(rig: &Rig) {
    let (on, mut y) = (&rig.stream, rig.zeros(&rig.stream, 8).unwrap());
    let x = rig.zeros(on, 8).unwrap();
    let mut run = |sequence: &mut Sequence| {
        let before = sequence.stats().graphs_launched;
        sequence.scope(|_| (0..200).try_for_each(|_| rig.mix(on, 8, 1, &x, &mut y))).unwrap();
        (sequence.stats().graphs_launched - before) as usize
    };
    let (mut plain, mut drawn) = (Sequence::new(rig, on), Sequence::new(rig, on).drawn());
    let graphs = (0..4).map(|_| run(&mut plain).min(run(&mut drawn))).fold(0, usize::max);
    assert_eq!(plain.stats(), drawn.stats());
    assert_eq!(lines_with(&drawn, "cut by length").len(), graphs - 1);
    assert_eq!(lines_with(&drawn, "cluster1 ").len(), 16);
}
