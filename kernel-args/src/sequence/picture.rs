//! A run as Graphviz's DOT.
//!
//! A sequence that is [drawn](crate::Sequence::drawn) notes each call with the part that it joined,
//! and why each part ended. The edges are found only when the text is asked for.

use std::fmt;
use std::ops::Range;

use crate::call::scope::{Went, Why};
use crate::call::{Call, Described};

const BY_LENGTH: &str = "cut by length, so that the GPU need not wait";
/// No other flush is without a place.
const BY_LIBRARY: &str = "cut for a library call that may use the default stream";

/// A pointer argument on the device.
struct Use {
    name: String,
    extent: String,
    range: Range<u64>,
    reads: bool,
    writes: bool,
}

pub(super) struct Node {
    label: String,
    uses: Vec<Use>,
    /// `None` outside the graphs.
    part: Option<usize>,
}

impl Node {
    pub fn of(call: &Call<'_>) -> Self {
        let described = Described::new(call);
        let arguments = call.pointers.iter().filter(|it| it.offset < call.params.len());
        let uses = arguments.filter_map(|pointer| {
            let (source, start) = (pointer.source, pointer.source.device_address()?);
            Some(Use {
                name: described.path(pointer),
                extent: Described::extent(source),
                range: start..start + source.bytes as u64,
                reads: described.is_read(pointer),
                writes: source.direction.writes(),
            })
        });
        let geometry = described.geometry().map(|it| format!("\n{it}")).unwrap_or_default();
        Self { label: format!("{}{geometry}", call.name()), uses: uses.collect(), part: None }
    }
}

#[derive(Default)]
pub(crate) struct Picture {
    nodes: Vec<Node>,
    /// For each part that is queued, why it was cut off.
    ends: Vec<Option<String>>,
    next_end: Option<String>,
}

impl Picture {
    /// Comes before the part ends. `None` if it is full.
    #[cold]
    pub fn note_cut(&mut self, why: Option<Why>) {
        let at = |Why(location, reason)| format!("cut at {location}:\n{reason}");
        self.next_end = Some(why.map_or(BY_LENGTH.into(), at));
    }

    #[cold]
    pub fn end_part(&mut self) {
        self.ends.push(self.next_end.take());
    }

    /// Adds a call that `went` its way. If it joined a part, that `is_queued` already or still open.
    pub(super) fn add(&mut self, call: &Call<'_>, mut node: Node, went: Went, is_queued: bool) {
        match went {
            Went::Graph => node.part = Some(self.ends.len().saturating_sub(is_queued.into())),
            Went::OutsideGraph(reason) => {
                node.label += &format!("\noutside the graph at {}:\n{reason}", call.caller);
            }
            Went::Stream | Went::Capture => return,
        }
        self.nodes.push(node);
    }

    /// For each read, the calls that wrote the range last: `(writer, reader, label)`.
    fn edges(&self) -> Vec<(usize, usize, String)> {
        let (mut edges, mut written) = (Vec::new(), Vec::<(usize, &Use, Range<u64>)>::new());
        let overlap = |a: &Range<u64>, b: &Range<u64>| a.start.max(b.start) < a.end.min(b.end);
        for (index, node) in self.nodes.iter().enumerate() {
            for read in node.uses.iter().filter(|it| it.reads) {
                let writes = written.iter().filter(|(.., range)| overlap(range, &read.range));
                edges.extend(writes.map(|(by, write, _)| {
                    (*by, index, format!(" {} → {}\n {}", write.name, read.name, read.extent))
                }));
            }
            for write in node.uses.iter().filter(|it| it.writes) {
                let Range { start, end } = write.range;
                let covered = written.extract_if(.., |(.., range)| overlap(range, &write.range));
                let left = covered.flat_map(|(by, earlier, range)| {
                    [(by, earlier, range.start..start), (by, earlier, end..range.end)]
                });
                let left = Vec::from_iter(left.filter(|(.., range)| !range.is_empty()));
                written.extend(left.into_iter().chain([(index, write, start..end)]));
            }
        }
        edges.sort();
        edges.dedup();
        edges
    }

    /// The cut behind this node, unless that is a call outside the graph, which tells its own reason.
    fn cut_after(&self, index: usize) -> Option<&str> {
        let (part, next) =
            (self.nodes[index].part?, self.nodes.get(index + 1).and_then(|it| it.part));
        let end = self.ends.get(part)?.as_deref().or(next.map(|_| BY_LIBRARY));
        let is_last = index + 1 == self.nodes.len();
        end.filter(|&end| next != Some(part) && !(is_last && end == BY_LENGTH))
    }
}

/// Names come from the user's files. Graphviz reads escapes and entities in a label.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace('&', "&amp;");
    format!("\"{}\"", escaped.replace('\n', r"\n").replace(char::is_control, " "))
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FONT: &str = "fontname=Helvetica, fontsize=10";
        writeln!(f, "digraph run {{\n  graph [{FONT}, labeljust=l, color=gray, ranksep=0.25]")?;
        writeln!(f, "  node [{FONT}, shape=box]\n  edge [{FONT}]")?;
        let edges = self.edges();
        for (index, Node { label, part, .. }) in self.nodes.iter().enumerate() {
            let node = format!("n{index} [label={}", quoted(label));
            match part.map(|part| part + 1) {
                Some(part) => {
                    writeln!(f, "  subgraph cluster{part} {{ label=\"graph {part}\"; {node}] }}")
                }
                None => writeln!(f, "  {node}, color=firebrick]"),
            }?;
        }
        // Dotted lines keep the calls in their order.
        for index in 0..self.nodes.len() {
            let (has_next, next) = (index + 1 < self.nodes.len(), index + 1);
            if let Some(cut) = self.cut_after(index) {
                writeln!(f, "  cut{index} [label={}, shape=note, color=firebrick]", quoted(cut))?;
                let onward = if has_next { format!(" -> n{next}") } else { String::new() };
                writeln!(f, "  n{index} -> cut{index}{onward} [style=dotted]")?;
            } else if has_next
                && edges.binary_search_by_key(&(index, next), |it| (it.0, it.1)).is_err()
            {
                writeln!(f, "  n{index} -> n{next} [style=dotted]")?;
            }
        }
        for (writer, reader, label) in edges {
            writeln!(f, "  n{writer} -> n{reader} [label={}]", quoted(&label))?;
        }
        writeln!(f, "}}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_text() {
        let name = "C:\\New\\f<\"a\">&lt;\r\n\"] x -> y";
        assert_eq!(super::quoted(name), r#""C:\\New\\f<\"a\">&amp;lt; \n\"] x -> y""#);
    }
}
