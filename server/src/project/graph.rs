//! The file graph and the traversal that all import analyses share.

use std::collections::{BTreeSet, HashMap, VecDeque};

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

/// What an analysis stores for one file.
pub trait NodeData: Send + Sync {
    /// The file ids of the outgoing edges, in order.
    fn iter_imports(&self) -> impl Iterator<Item = &str>;
}

/// A graph of files that is loaded on demand and can be invalidated file by file. Nodes are
/// indexed in the order of their discovery.
#[derive(Debug)]
pub struct FileGraph<T> {
    indices: HashMap<String, usize>,
    nodes: Vec<Node<T>>,
}

#[derive(Debug)]
struct Node<T> {
    file_id: String,
    /// `None` until loaded, and after invalidation.
    data: Option<T>,
    successors: Vec<usize>,
}

impl<T> Default for FileGraph<T> {
    fn default() -> Self {
        Self { indices: HashMap::new(), nodes: Vec::new() }
    }
}

impl<T: NodeData> FileGraph<T> {
    /// Calls `load` for each unloaded file that is reachable from `roots`, in parallel within a
    /// breadth-first layer. Returns the indices of all reachable nodes.
    pub fn load_reachable(
        &mut self,
        roots: impl IntoIterator<Item = impl AsRef<str>>,
        load: impl Fn(&str) -> T + Sync,
    ) -> Vec<usize> {
        let mut layer: Vec<usize> =
            roots.into_iter().map(|root| self.intern_file(root.as_ref())).collect();
        let (mut visited, mut reachable) = (FixedBitSet::new(), Vec::new());
        while !layer.is_empty() {
            visited.grow(self.nodes.len());
            layer.retain(|&index| !visited.put(index));
            self.load_nodes(&layer, &load);
            let next_layer = layer.iter().flat_map(|&index| self.get_successors(index));
            let next_layer = next_layer.copied().collect();
            reachable.extend(std::mem::replace(&mut layer, next_layer));
        }
        reachable
    }

    /// Calls `load` for each unloaded node among `indices`, but not for its successors.
    pub fn load_nodes(&mut self, indices: &[usize], load: impl Fn(&str) -> T + Sync) {
        let unloaded: Vec<usize> =
            indices.iter().copied().filter(|&index| self.nodes[index].data.is_none()).collect();
        let load_node = |&index: &usize| load(&self.nodes[index].file_id);
        // A single file, as after an edit, is not worth waking a worker thread.
        let loaded: Vec<T> = match unloaded.len() {
            0 | 1 => unloaded.iter().map(load_node).collect(),
            _ => unloaded.par_iter().map(load_node).collect(),
        };
        for (index, data) in unloaded.into_iter().zip(loaded) {
            let successors = data.iter_imports().map(|file_id| self.intern_file(file_id)).collect();
            let node = &mut self.nodes[index];
            (node.data, node.successors) = (Some(data), successors);
        }
    }

    /// Unloads the node at `index` and returns its data.
    pub fn invalidate_node(&mut self, index: usize) -> Option<T> {
        let node = &mut self.nodes[index];
        node.successors.clear();
        node.data.take()
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn find_index(&self, file_id: &str) -> Option<usize> {
        self.indices.get(file_id).copied()
    }

    pub fn get_file_id(&self, index: usize) -> &str {
        &self.nodes[index].file_id
    }

    pub fn get_data(&self, index: usize) -> Option<&T> {
        self.nodes[index].data.as_ref()
    }

    /// The node index for each item of [`NodeData::iter_imports`].
    pub fn get_successors(&self, index: usize) -> &[usize] {
        &self.nodes[index].successors
    }

    /// The data of all loaded nodes, in index order.
    pub fn iter_data(&self) -> impl Iterator<Item = &T> {
        self.nodes.iter().filter_map(|node| node.data.as_ref())
    }

    /// The indices of `roots` and of the nodes reachable from them, in breadth-first order.
    pub fn iter_reachable(
        &self,
        roots: impl IntoIterator<Item = usize>,
    ) -> impl Iterator<Item = usize> {
        let mut visited = FixedBitSet::with_capacity(self.nodes.len());
        traverse_breadth_first(
            roots,
            move |&index| !visited.put(index),
            |&index| self.get_successors(index).iter().copied(),
        )
    }

    fn intern_file(&mut self, file_id: &str) -> usize {
        self.find_index(file_id).unwrap_or_else(|| {
            let index = self.nodes.len();
            self.nodes.push(Node { file_id: file_id.into(), data: None, successors: Vec::new() });
            self.indices.insert(file_id.into(), index);
            index
        })
    }
}

/// Lazily yields `roots` and the nodes reachable from them. `mark_visited` returns `false` for a
/// node that it has seen before.
pub fn traverse_breadth_first<N, Successors: IntoIterator<Item = N>>(
    roots: impl IntoIterator<Item = N>,
    mut mark_visited: impl FnMut(&N) -> bool,
    mut list_successors: impl FnMut(&N) -> Successors,
) -> impl Iterator<Item = N> {
    let mut queue: VecDeque<N> = roots.into_iter().filter(&mut mark_visited).collect();
    std::iter::from_fn(move || {
        let node = queue.pop_front()?;
        queue.extend(list_successors(&node).into_iter().filter(&mut mark_visited));
        Some(node)
    })
}

/// Returns `roots` and the files reachable from them over the `(from, to)` pairs in `edges`.
pub fn find_reachable<'a>(
    roots: impl IntoIterator<Item = &'a str>,
    edges: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> BTreeSet<&'a str> {
    let mut successors: HashMap<&str, Vec<&str>> = HashMap::new();
    for (from, to) in edges {
        successors.entry(from).or_default().push(to);
    }
    let mut visited = BTreeSet::new();
    let list_successors = |file: &&str| successors.get(*file).into_iter().flatten().copied();
    traverse_breadth_first(roots, |&file| visited.insert(file), list_successors).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_reachable_follows_edges_forward_through_cycles() {
        let edges = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "a")];
        assert_eq!(Vec::from_iter(find_reachable(["b", "e"], edges)), ["a", "b", "c", "e"]);
    }
}
