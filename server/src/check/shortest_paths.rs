//! Shortest paths from every node of a graph to a set of target nodes. Among paths of equal length,
//! the one that first takes an edge with a lower index wins.
//!
//! One reverse breadth-first search computes a routing table with the nearest few targets of every
//! node, so gates that import the same chain do not each traverse it. A complete table could be
//! quadratic in the node count.

/// The table's capacity per node. A node that reaches this many targets needs a forward search.
pub const MAX_ROUTES_PER_NODE: usize = 16;
/// Enough for `find_nearest`: the node itself, and one other target.
pub const MIN_ROUTES_PER_NODE: usize = 2;
/// A longer path keeps only its first edge and this many last edges.
const MAX_LAST_EDGES: usize = 31;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: usize,
    /// The index among the outgoing edges of `from`.
    pub index: usize,
    pub to: usize,
}

#[derive(Debug, PartialEq)]
pub struct ShortestPath {
    pub first_edge: Edge,
    /// In path order. Includes `first_edge` if the path has at most `MAX_LAST_EDGES` edges.
    pub last_edges: Vec<Edge>,
    pub target: usize,
}

#[derive(Default)]
pub struct ShortestPaths {
    routes_per_node: usize,
    /// Sorted by length.
    routes: Vec<Route>,
    /// For each node, its indices into `routes`, shortest first.
    routes_by_node: Vec<Vec<usize>>,
    /// For each node, its edges to nodes that can reach a target.
    edges_by_node: Vec<Vec<Edge>>,
}

/// A linked list of edges from `start` to `target`, which may be the same node.
struct Route {
    start: usize,
    target: usize,
    length: usize,
    /// The first edge, and the index of the route that continues from it.
    next: Option<(Edge, usize)>,
    /// The index of the route that consists of the last `MAX_LAST_EDGES` edges.
    tail: usize,
}

impl ShortestPaths {
    /// The nodes are `0..node_count`.
    pub fn new(
        node_count: usize,
        edges: &[Edge],
        routes_per_node: usize,
        is_target: impl Fn(usize) -> bool,
    ) -> Self {
        let mut paths = Self {
            routes_per_node,
            routes: Vec::new(),
            routes_by_node: vec![Vec::new(); node_count],
            edges_by_node: vec![Vec::new(); node_count],
        };
        for target in (0..node_count).filter(|&node| is_target(node)) {
            let tail = paths.routes.len();
            paths.add_route(Route { start: target, target, length: 0, next: None, tail });
        }
        let mut edges = edges.to_vec();
        edges.sort_unstable_by_key(|edge| edge.to);
        let iter_incoming = |node: usize| {
            let first_index = edges.partition_point(|edge| edge.to < node);
            edges[first_index..].iter().take_while(move |edge| edge.to == node)
        };
        let mut expanded_count = 0;
        while expanded_count < paths.routes.len() {
            let mut candidates = Vec::new();
            for (route_index, route) in paths.routes.iter().enumerate().skip(expanded_count) {
                let incoming = iter_incoming(route.start);
                let accepted = incoming.filter(|edge| paths.can_add_route(edge.from, route.target));
                candidates.extend(accepted.map(|&edge| (edge, route_index)));
            }
            expanded_count = paths.routes.len();
            candidates.sort_unstable();
            for (edge, route_index) in candidates {
                paths.prepend_edge(edge, route_index);
            }
        }
        edges.retain(|edge| paths.can_reach_target(edge.to));
        edges.sort_unstable();
        for edge in edges {
            paths.edges_by_node[edge.from].push(edge);
        }
        paths
    }

    /// Whether `node` is a target or has a path to one.
    fn can_reach_target(&self, node: usize) -> bool {
        !self.routes_by_node[node].is_empty()
    }

    /// The path to the nearest target other than `start`.
    pub fn find_nearest(&self, start: usize) -> Option<ShortestPath> {
        self.iter_table_paths(start).next()
    }

    /// The path to each target other than `start`, shortest first. No path begins with an edge
    /// whose index satisfies `is_excluded`.
    pub fn find_all(&self, start: usize, is_excluded: impl Fn(usize) -> bool) -> Vec<ShortestPath> {
        let is_complete = self.routes_by_node[start].len() < self.routes_per_node;
        if is_complete && !self.edges_by_node[start].iter().any(|edge| is_excluded(edge.index)) {
            self.iter_table_paths(start).collect()
        } else {
            self.search_forward(start, is_excluded)
        }
    }

    fn iter_table_paths(&self, start: usize) -> impl Iterator<Item = ShortestPath> {
        self.routes_by_node[start].iter().filter_map(|&route_index| {
            let Route { target, next, tail, .. } = self.routes[route_index];
            let links =
                std::iter::successors(self.routes[tail].next, |&(_, rest)| self.routes[rest].next);
            let last_edges = links.map(|(edge, _)| edge).collect();
            Some(ShortestPath { first_edge: next?.0, last_edges, target })
        })
    }

    fn search_forward(
        &self,
        start: usize,
        is_excluded: impl Fn(usize) -> bool,
    ) -> Vec<ShortestPath> {
        struct Visit {
            first_edge: Edge,
            edge: Edge,
            /// An index into `visits`.
            parent: Option<usize>,
        }
        let mut is_visited = vec![false; self.routes_by_node.len()];
        is_visited[start] = true;
        let mut mark_visited = |edge: &&Edge| !std::mem::replace(&mut is_visited[edge.to], true);
        let mut visits: Vec<Visit> = (self.edges_by_node[start].iter())
            .filter(|edge| !is_excluded(edge.index))
            .filter(&mut mark_visited)
            .map(|&edge| Visit { first_edge: edge, edge, parent: None })
            .collect();
        let (mut paths, mut current) = (Vec::new(), 0);
        while let Some(&Visit { first_edge, edge: Edge { to: node, .. }, .. }) = visits.get(current)
        {
            if self.is_target(node) {
                let ancestors = std::iter::successors(Some(current), |&index| visits[index].parent);
                let mut last_edges: Vec<Edge> =
                    ancestors.take(MAX_LAST_EDGES).map(|index| visits[index].edge).collect();
                last_edges.reverse();
                paths.push(ShortestPath { first_edge, last_edges, target: node });
            }
            let outgoing = self.edges_by_node[node].iter().filter(&mut mark_visited);
            visits.extend(outgoing.map(|&edge| Visit { first_edge, edge, parent: Some(current) }));
            current += 1;
        }
        paths
    }

    fn is_target(&self, node: usize) -> bool {
        self.routes_by_node[node].first().is_some_and(|&index| self.routes[index].length == 0)
    }

    /// Whether `node` has spare capacity and no route to `target` yet.
    fn can_add_route(&self, node: usize, target: usize) -> bool {
        let indices = &self.routes_by_node[node];
        indices.len() < self.routes_per_node
            && indices.iter().all(|&index| self.routes[index].target != target)
    }

    /// Adds the route that takes `edge` and continues with the one at `route_index`.
    fn prepend_edge(&mut self, edge: Edge, route_index: usize) {
        let Route { target, length, tail, .. } = self.routes[route_index];
        if self.can_add_route(edge.from, target) {
            let tail = if length < MAX_LAST_EDGES { self.routes.len() } else { tail };
            let next = Some((edge, route_index));
            self.add_route(Route { start: edge.from, target, length: length + 1, next, tail });
        }
    }

    fn add_route(&mut self, route: Route) {
        self.routes_by_node[route.start].push(self.routes.len());
        self.routes.push(route);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::create_seeded_config;

    /// `adjacency[n]` lists the successors of node `n`.
    fn build_paths(
        adjacency: &[Vec<usize>],
        routes_per_node: usize,
        is_target: impl Fn(usize) -> bool,
    ) -> ShortestPaths {
        let mut edges = Vec::new();
        for (from, successors) in adjacency.iter().enumerate() {
            edges.extend(successors.iter().enumerate().map(|(index, &to)| Edge {
                from,
                index,
                to,
            }));
        }
        ShortestPaths::new(adjacency.len(), &edges, routes_per_node, is_target)
    }

    /// For each path, the nodes that its `last_edges` point to.
    fn list_nodes(paths: Vec<ShortestPath>) -> Vec<Vec<usize>> {
        paths.iter().map(|path| path.last_edges.iter().map(|edge| edge.to).collect()).collect()
    }

    #[test]
    fn find_all_orders_by_length_then_edge_index() {
        let adjacency = [vec![2, 1], vec![3, 4, 5], vec![4, 3], vec![5], vec![], vec![]];
        let paths =
            build_paths(&adjacency, MAX_ROUTES_PER_NODE, |node| node > 2).find_all(0, |_| false);
        assert_eq!(list_nodes(paths), [[2, 4], [2, 3], [1, 5]]);
    }

    #[test]
    fn find_all_avoids_excluded_edges_even_after_cycle() {
        let adjacency = [vec![2, 3, 1], vec![0, 2], vec![], vec![]];
        let paths = build_paths(&adjacency, MAX_ROUTES_PER_NODE, |node| node > 1)
            .find_all(0, |index| index < 2);
        assert_eq!(list_nodes(paths), [[1, 2]]);
    }

    #[test]
    fn table_size_is_linear_and_forward_search_finds_remaining_targets() {
        let chain: Vec<_> = (1..500).map(|next| vec![next]).chain([vec![]]).collect();
        let paths = build_paths(&chain, MAX_ROUTES_PER_NODE, |_| true);
        assert!(paths.routes.len() <= MAX_ROUTES_PER_NODE * chain.len());
        assert!(paths.find_all(0, |_| false).iter().map(|path| path.target).eq(1..500));
    }

    proptest! {
        #![proptest_config(create_seeded_config(128))]

        /// Edges span at most three nodes either way, which produces long paths, ties and cycles.
        #[test]
        fn table_matches_first_results_of_forward_search(
            offsets in prop::collection::vec(prop::collection::vec(0..7_usize, 0..4), 100),
            targets in prop::collection::vec(0..100_usize, 0..24),
        ) {
            let list_successors = |(node, offsets): (usize, &Vec<usize>)| {
                offsets.iter().chain(&[4]).map(|offset| (node + offset).clamp(3, 102) - 3).collect()
            };
            let adjacency: Vec<_> = offsets.iter().enumerate().map(list_successors).collect();
            let paths = build_paths(&adjacency, MAX_ROUTES_PER_NODE, |node| targets.contains(&node));
            let nearest = build_paths(&adjacency, MIN_ROUTES_PER_NODE, |node| targets.contains(&node));
            for start in 0..adjacency.len() {
                prop_assert_eq!(nearest.find_nearest(start), paths.find_nearest(start));
                let mut expected = paths.search_forward(start, |_| false);
                expected.truncate(MAX_ROUTES_PER_NODE - usize::from(targets.contains(&start)));
                prop_assert_eq!(paths.iter_table_paths(start).collect::<Vec<_>>(), expected);
            }
        }
    }
}
