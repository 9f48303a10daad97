//! Mutators that depend on the return type: ReturnValue swaps `null` and non-null results if the
//! type is nullable, and VoidBody discards an `=>` body if it is `void`.

use std::ops::Range;

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::context::NodeContext;
use super::functions::{Function, FunctionKind, find_enclosing_type};
use super::mutant::Mutant;
use super::probe::{INVALID_TYPE, Insertion, TypeInfo, TypeQuery, UnresolvedType};
use super::scope::TypeOrigin;
use super::type_parser::{
    parse_declared_return_type, parse_function_return_type, parse_type_argument,
};
use crate::dart::nodes::{find_child, get_children, get_first_named_child, get_named_children};

const NON_NULL_VALUES: [(&str, &str); 5] =
    [("bool", "false"), ("int", "0"), ("num", "0"), ("double", "0.0"), ("String", "'mutated'")];
const FUTURE_TYPES: [&str; 2] = ["Future", "FutureOr"];
const IMPLICITLY_NULLABLE_TYPES: [&str; 3] = ["dynamic", "void", "Null"];

/// A closure whose whole body has one of these node kinds never returns null.
const NON_NULL_NODE_KINDS: [&str; 10] = [
    "true",
    "false",
    "string_literal",
    "list_literal",
    "decimal_integer_literal",
    "equality_expression",
    "logical_and_expression",
    "logical_or_expression",
    "type_test_expression",
    "throw_expression",
];

pub fn replace_return_value(context: &NodeContext, collector: &mut MutantCollector) {
    let Some((value, function)) = find_returned_expression(context) else { return };
    if !may_have_mutant(context, value, &function) {
        return;
    }
    let expression = ReturnExpression::new(context, value, &function);
    match function
        .get_return_type()
        .and_then(|annotation| resolve_type_annotation(context, annotation, expression.is_async))
    {
        Some(return_type) => {
            if let Some(mutant) = expression.create_mutant(&return_type) {
                collector.add_mutant(mutant);
            }
        }
        None => {
            let create_mutant = move |return_type: &str| expression.create_mutant(return_type);
            collector.add_query(build_return_type_query(&function, value, create_mutant));
        }
    }
}

pub fn discard_void_body(context: &NodeContext, collector: &mut MutantCollector) {
    let Some(function) = Function::from_body(context) else { return };
    let Some(value) = function.get_arrow_expression() else { return };
    let (range, is_async) = (value.byte_range(), function.is_async());
    let create_mutant = move |return_type: &str| {
        let replacement = match return_type {
            "Future<void>" if !is_async => "Future<void>.value()",
            "void" | "Future<void>" | "FutureOr<void>" => "null",
            _ => return None,
        };
        Some(Mutant { mutator: "VoidBody", range, replacement: replacement.into() })
    };
    let may_have_effect = ["call", "assignment", "postfix", "unary", "cascade", "conditional"]
        .iter()
        .any(|prefix| value.kind().starts_with(prefix));
    let return_type: String = match function.get_return_type() {
        Some(annotation) => context.get_text(annotation).split_whitespace().collect(),
        None if function.signature.kind() == "setter_signature" => "void".into(),
        None => {
            if may_have_effect && may_have_mutant(context, value, &function) {
                collector.add_query(build_return_type_query(&function, value, create_mutant));
            }
            return;
        }
    };
    if let Some(mutant) = create_mutant(&return_type) {
        collector.add_mutant(mutant);
    }
}

/// A syntactic pre-check, because a type query starts the analysis server.
fn may_have_mutant(context: &NodeContext, value: Node, function: &Function) -> bool {
    match function.kind {
        FunctionKind::Constructor | FunctionKind::Factory | FunctionKind::MemberSetter => false,
        _ if function.get_return_type().is_some() => true,
        FunctionKind::TopLevel => false,
        FunctionKind::Method => may_override(context),
        FunctionKind::Local | FunctionKind::Closure => {
            context.node != function.body || !NON_NULL_NODE_KINDS.contains(&value.kind())
        }
    }
}

/// Builds the query that passes the return type of `function` to `create_mutant`.
fn build_return_type_query(
    function: &Function,
    value: Node,
    create_mutant: impl FnOnce(&str) -> Option<Mutant> + 'static,
) -> TypeQuery {
    let is_inherited =
        function.get_return_type().is_none() && function.kind == FunctionKind::Method;
    let offset = value.start_byte();
    let name =
        ["name", "operator"].iter().find_map(|field| function.signature.child_by_field_name(field));
    let insertion = match name {
        Some(name) => Insertion::query_identifier(name.start_byte()),
        // The server reports a closure's own type only for the whitespace before its body.
        None => Insertion::with_query(function.body.start_byte(), " ", " "),
    };
    let resolver = move |type_infos: &[TypeInfo]| {
        let TypeInfo { declaration, static_type, .. } = &type_infos[0];
        let declared = declaration.as_deref().map(parse_declared_return_type);
        let return_type = declared
            .or(static_type.as_deref().map(parse_function_return_type))
            .ok_or(UnresolvedType)?;
        match create_mutant(return_type) {
            // A method also returns `dynamic` if it overrides a member of an unresolved class.
            None if return_type.contains(INVALID_TYPE)
                || (is_inherited && return_type == "dynamic") =>
            {
                Err(UnresolvedType)
            }
            mutant => Ok(mutant.into_iter().collect()),
        }
    };
    TypeQuery { offset, insertions: vec![insertion], resolver: Box::new(resolver) }
}

/// The `e` of `return e;` or `=> e`, and the function that returns it.
fn find_returned_expression<'a>(context: &NodeContext<'a>) -> Option<(Node<'a>, Function<'a>)> {
    let function = match context.kind {
        "return_statement" => {
            context.ancestors().find_map(|ancestor| Function::from_body(&ancestor))?
        }
        _ => Function::from_body(context).filter(|_| find_child(context.node, "=>").is_some())?,
    };
    // `this` is not a named node, so the value is found by position.
    let tokens = get_children(context.node);
    let keyword = tokens.iter().position(|token| matches!(token.kind(), "return" | "=>"))?;
    Some((*tokens.get(keyword + 1).filter(|value| value.kind() != ";")?, function))
}

/// No member of `Object` has a nullable return type, so only an explicit supertype matters.
fn may_override(context: &NodeContext) -> bool {
    let clauses = ["superclass", "interfaces", "mixins", "on"];
    find_enclosing_type(context).is_some_and(|declaration| {
        declaration.kind() != "extension_declaration"
            && clauses.iter().any(|kind| find_child(declaration, kind).is_some())
    })
}

/// The part of `annotation` that determines the mutant, or `None` if a name in that part needs a
/// type query.
fn resolve_type_annotation(
    context: &NodeContext,
    annotation: Node,
    is_awaited: bool,
) -> Option<String> {
    let (mut prefix, mut suffix) = (String::new(), String::new());
    let mut current = annotation;
    loop {
        let nullability = if context.get_text(current).ends_with('?') { "?" } else { "" };
        let names: Vec<Node> = get_named_children(current)
            .into_iter()
            .filter(|child| child.kind() == "type_identifier")
            .collect();
        let name = match names[..] {
            [] if context.get_text(current) == "void" => "void",
            [] => "Function",
            [name] => context.get_text(name),
            _ => return None,
        };
        let origin =
            if names.is_empty() { TypeOrigin::Local } else { context.resolve_type_name(name) };
        let is_unwrapped =
            name == "FutureOr" || (name == "Future" && is_awaited && prefix.is_empty());
        match origin {
            TypeOrigin::Opaque | TypeOrigin::Undeclared => return None,
            TypeOrigin::Sdk
                if !nullability.is_empty() && matches!(name, "dynamic" | "Null" | "Never") =>
            {
                return None;
            }
            TypeOrigin::Sdk if is_unwrapped => {
                current = get_first_named_child(find_child(current, "type_arguments")?)?;
                prefix += &format!("{name}<");
                suffix = format!(">{nullability}{suffix}");
            }
            _ => return Some(format!("{prefix}{name}{nullability}{suffix}")),
        }
    }
}

struct ReturnExpression {
    range: Range<usize>,
    is_null: bool,
    is_async: bool,
    /// The SDK type names that another declaration shadows at this expression.
    shadowed_types: Vec<&'static str>,
}

impl ReturnExpression {
    fn new(context: &NodeContext, value: Node, function: &Function) -> Self {
        let names = NON_NULL_VALUES.iter().map(|(name, _)| *name).chain(FUTURE_TYPES);
        let is_shadowed = |name: &&str| {
            matches!(context.resolve_type_name(name), TypeOrigin::Local | TypeOrigin::Opaque)
        };
        Self {
            range: value.byte_range(),
            is_null: value.kind() == "null_literal",
            is_async: function.is_async(),
            shadowed_types: names.filter(is_shadowed).collect(),
        }
    }

    fn create_mutant(&self, return_type: &str) -> Option<Mutant> {
        let awaited = FUTURE_TYPES
            .iter()
            .filter(|_| self.is_async)
            .find_map(|type_name| self.unwrap_type_argument(type_name, return_type));
        let return_type = awaited.unwrap_or(return_type);
        let replacement = if self.is_null {
            let name =
                return_type.strip_suffix('?').filter(|name| !self.shadowed_types.contains(name))?;
            NON_NULL_VALUES.iter().find(|(type_name, _)| *type_name == name)?.1
        } else {
            self.is_nullable(return_type).then_some("null")?
        };
        Some(Mutant {
            mutator: "ReturnValue",
            range: self.range.clone(),
            replacement: replacement.into(),
        })
    }

    fn is_nullable(&self, return_type: &str) -> bool {
        let mut nested = std::iter::successors(Some(return_type), |type_text| {
            self.unwrap_type_argument("FutureOr", type_text)
        });
        !IMPLICITLY_NULLABLE_TYPES.contains(&return_type.trim_end_matches('?'))
            && nested.any(|type_text| {
                type_text.ends_with('?') || IMPLICITLY_NULLABLE_TYPES.contains(&type_text)
            })
    }

    fn unwrap_type_argument<'t>(&self, name: &str, type_text: &'t str) -> Option<&'t str> {
        parse_type_argument(name, type_text).filter(|_| !self.shadowed_types.contains(&name))
    }
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::{assert_mutants, has_type_queries};

    #[track_caller]
    fn assert_mutants_without_query(source: &str, expected: &[&str]) {
        let source = format!("import 'dart:async'; import 'other.dart'; {source}");
        assert!(!has_type_queries(&source), "{source}");
        assert_mutants("Return", &source, expected);
    }

    #[test]
    fn nullable_return_types_need_no_query() {
        for return_type in [
            "Object?",
            "List<B>?",
            "T?",
            "A?",
            "(B, B)?",
            "B Function()?",
            "Function?",
            "Future<int>?",
            "FutureOr<int?>",
            "FutureOr<FutureOr<void>>",
        ] {
            assert_mutants_without_query(
                &format!("class A {{ {return_type} f<T>() => this; }}"),
                &["this → null"],
            );
        }
        assert_mutants_without_query(
            "FutureOr<int?> f() async { return (null); }",
            &["(null) → null"],
        );
    }

    #[test]
    fn return_types_without_mutants_need_no_query() {
        for return_type in [
            "",
            "void",
            "dynamic",
            "Null",
            "Never",
            "T",
            "B? Function()",
            "Future<B?>",
            "FutureOr<T>",
        ] {
            assert_mutants_without_query(&format!("{return_type} f<T extends int?>() => a;"), &[]);
        }
        assert_mutants_without_query("class A { factory A() => a; f() => a; set g(a) => a; }", &[]);
        assert_mutants_without_query(
            "FutureOr<int?> f() => null; Future<void> g() async => a;",
            &[],
        );
        assert_mutants_without_query("var f = (a) => a == b;", &[]);
    }

    #[test]
    fn innermost_function_determines_return_type() {
        assert_mutants_without_query("int? f() { int g() { return a; } return; }", &[]);
        let expected = ["switch (a) { _ => b } → null"];
        assert_mutants_without_query("int f() { int? g() => switch (a) { _ => b }; }", &expected);
    }

    #[test]
    fn sdk_type_names_can_be_shadowed() {
        assert_mutants_without_query(
            "class String {} String? f() => null; int? g<int>() => null;",
            &[],
        );
        assert_mutants_without_query("class Future<T> {} Future<int?> f() async => a;", &[]);
        for source in [
            "typedef int = B; int f() => a;",
            "import 'b.dart' show int; int f() => a;",
            "import 'b.dart'; Uri f() => a;",
            "b.int? f() => a;",
        ] {
            assert!(has_type_queries(source), "{source}");
        }
    }
}
