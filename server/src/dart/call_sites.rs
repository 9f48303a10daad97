//! Lists the calls and `throw` expressions of a file, by the names that they are written with.

use std::ops::Range;

use tree_sitter::Node;

use super::nodes::{find_child, get_first_named_child, get_named_children};
use super::syntax::Syntax;

#[derive(Debug, Default)]
pub struct CallSites {
    pub calls: Vec<CallSite>,
    /// The thrown constructor calls. A thrown string literal has the name `String`.
    pub throws: Vec<CallSite>,
    /// Each statement, block and `=>` body that consists only of calls, with their names.
    pub call_statements: Vec<(Range<usize>, Vec<String>)>,
}

#[derive(Debug)]
pub struct CallSite {
    /// The identifiers of the callee, joined by `.`: `Logger.info` for `Logger('a')?.info(b)`.
    pub name: String,
    pub arguments: Range<usize>,
}

/// The name of a longer call chain starts with `…`, so that naming each call takes constant time.
const MAX_NAME_SEGMENTS: usize = 8;

impl CallSites {
    pub fn from_syntax(syntax: &Syntax) -> Self {
        let mut sites = Self::default();
        syntax.walk(syntax.root(), |node, _| {
            sites.calls.extend(parse_call(syntax, node));
            if node.kind() == "throw_expression" {
                let value = node.child_by_field_name("value");
                sites.throws.extend(value.and_then(|value| parse_thrown_value(syntax, value)));
            }
            sites.call_statements.extend(parse_call_statements(syntax, node));
            true
        });
        sites
    }
}

fn parse_call(syntax: &Syntax, node: Node) -> Option<CallSite> {
    let arguments = node.child_by_field_name("arguments").filter(|it| it.kind() == "arguments")?;
    Some(CallSite { name: format_callee(syntax, node), arguments: arguments.byte_range() })
}

fn parse_thrown_value(syntax: &Syntax, value: Node) -> Option<CallSite> {
    match value.kind() {
        "string_literal" => Some(CallSite { name: "String".into(), arguments: value.byte_range() }),
        _ => parse_call(syntax, value),
    }
}

fn parse_call_statements(syntax: &Syntax, node: Node) -> Option<(Range<usize>, Vec<String>)> {
    let find_name = |expression: Node| {
        let awaited = find_child(expression, "await_expression")
            .filter(|_| expression.kind() == "unary_expression")
            .and_then(get_first_named_child);
        Some(parse_call(syntax, awaited.unwrap_or(expression))?.name)
    };
    let find_statement_name = |statement: Node| match statement.kind() {
        "expression_statement" => find_name(get_first_named_child(statement)?),
        _ => None,
    };
    match node.kind() {
        "expression_statement" => Some((node.byte_range(), vec![find_statement_name(node)?])),
        "block" => {
            let names = get_named_children(node).into_iter().map(find_statement_name);
            let names = names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())?;
            Some((node.byte_range(), names))
        }
        "function_body" | "function_expression_body" => {
            let body = get_named_children(node).pop()?;
            Some((body.byte_range(), vec![find_name(body)?]))
        }
        _ => None,
    }
}

fn format_callee(syntax: &Syntax, call: Node) -> String {
    let mut segments = Vec::new();
    let mut next = Some(call);
    for _ in 0..2 * MAX_NAME_SEGMENTS {
        let Some(node) = next.take() else { break };
        let get_field = |name| node.child_by_field_name(name);
        segments.extend(get_field("property").map(|it| syntax.get_text(it).to_owned()));
        match node.kind() {
            "identifier" | "super" => segments.push(syntax.get_text(node).to_owned()),
            "this" => {}
            "new_expression" | "const_object_expression" | "constructor_invocation" => {
                let constructor = get_field("constructor").map(|it| syntax.get_text(it));
                segments.extend(constructor.filter(|name| *name != "new").map(str::to_owned));
                let mut cursor = node.walk();
                let types = node.children_by_field_name("type", &mut cursor);
                let name: String = types.map(|it| syntax.get_text(it)).collect();
                segments.push(name.split('<').next().unwrap_or_default().trim().to_owned());
            }
            kind => {
                let operand = get_field("value").filter(|_| kind.contains("null_assertion"));
                next = get_field("function").or(get_field("object")).or(operand);
                if next.is_none() {
                    next = find_cascade_target(node);
                    segments.extend(next.is_none().then(|| "…".to_owned()));
                }
            }
        }
    }
    segments.extend(next.map(|_| "…".to_owned()));
    segments.reverse();
    segments.join(".")
}

/// The receiver of the cascade section that starts with `node`.
fn find_cascade_target(node: Node) -> Option<Node> {
    let ancestors = std::iter::successors(Some(node), Node::parent);
    let mut ancestors = ancestors.take_while(|it| it.kind().starts_with("cascade"));
    get_first_named_child(ancestors.find(|it| it.kind() == "cascade")?).filter(|it| *it != node)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn call_name_joins_the_identifiers_of_the_callee() {
        for (code, expected) in [
            ("print(a)", "print"),
            ("this.log?.info<int>(a)", "log.info"),
            ("Logger.root! /* b */ .info(a)", "Logger.root.info"),
            ("Logger('b').info(a)", "Logger.info"),
            ("log..info(a)", "log.info"),
            ("log..fine(b)..info(a)", "log.info"),
            ("(b + c).info(a)", "….info"),
            ("new p.Failure<int>.named(a)", "p.Failure.named"),
            ("const Failure(a)", "Failure"),
            ("Failure<int>.named(a)", "Failure.named"),
            ("Failure.new(a)", "Failure"),
        ] {
            let text = format!("f() {{ {code}; }}");
            let calls = CallSites::from_syntax(&Syntax::parse(&text)).calls;
            let call = calls.iter().find(|call| text[call.arguments.clone()] == *"(a)");
            assert_eq!(call.map(|call| call.name.as_str()), Some(expected), "{code}");
        }
    }
}
