//! A C++ name as a tree of its template arguments and parameters, to see where names differ.

use std::collections::{HashMap, HashSet};

/// The index of an argument in each list on the way to it.
type Path = Vec<usize>;

/// The name itself, and then each argument at any depth, in order.
pub(super) struct Outline(Vec<Node>);

struct Node {
    path: Path,
    /// Without its own arguments: `ns::Tile*` for `ns::Tile<4>*`.
    text: String,
    arguments: usize,
}

impl Outline {
    pub fn of(declaration: &str) -> Self {
        let mut nodes = vec![Node { path: Path::new(), text: String::new(), arguments: 0 }];
        let (mut current, mut parents) = (0, Vec::new());
        for c in declaration.chars() {
            parents.extend(matches!(c, '<' | '(').then_some(current));
            match (c, parents.last()) {
                ('<' | '(' | ',', Some(&parent)) => {
                    let path = [&nodes[parent].path[..], &[nodes[parent].arguments]].concat();
                    nodes[parent].arguments += 1;
                    current = nodes.len();
                    nodes.push(Node { path, text: String::new(), arguments: 0 });
                }
                ('>' | ')', _) => current = parents.pop().unwrap_or(0),
                _ => nodes[current].text.push(c),
            }
        }
        Self(nodes)
    }

    /// The qualified name with no arguments.
    pub fn name(&self) -> &str {
        &self.0[0].text
    }

    /// The last `count` parts of that.
    pub fn last_scopes(&self, count: usize) -> String {
        let parts: Vec<_> = self.name().split("::").collect();
        parts[parts.len().saturating_sub(count)..].join("::")
    }

    /// The arguments in which not all of the outlines agree.
    pub fn differences<'o>(outlines: &[&'o Self]) -> HashSet<&'o [usize]> {
        let mut texts: HashMap<&[usize], Vec<&str>> = HashMap::new();
        for node in outlines.iter().flat_map(|outline| &outline.0[1..]) {
            texts.entry(&node.path).or_default().push(&node.text);
        }
        texts.retain(|_, texts| {
            texts.len() < outlines.len() || texts.iter().any(|t| *t != texts[0])
        });
        texts.into_keys().collect()
    }

    /// The arguments at these places.
    pub fn only(&self, places: &HashSet<&[usize]>) -> String {
        self.spell(|node| places.contains(&node.path[..]))
    }

    /// Those, and the plain arguments of each list that leads to one of them. So a value keeps
    /// its position, and another instance that differs in its neighbour changes nothing.
    pub fn around(&self, places: &HashSet<&[usize]>) -> String {
        let lists: HashSet<_> =
            places.iter().flat_map(|path| (0..path.len()).map(|end| &path[..end])).collect();
        self.spell(|node| {
            let list = &node.path[..node.path.len() - 1];
            places.contains(&node.path[..]) || (node.arguments == 0 && lists.contains(list))
        })
    }

    fn spell(&self, is_wanted: impl Fn(&Node) -> bool) -> String {
        self.0[1..]
            .iter()
            .filter(|node| is_wanted(node))
            .flat_map(|node| [&node.text, " "])
            .collect()
    }
}
