//! Mutators that replace or remove an operator.

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::context::NodeContext;
use crate::dart::nodes::{find_child, get_children, get_named_children};

/// An operator, its standard replacements, and its extended replacements.
type OperatorReplacements = (&'static str, &'static [&'static str], &'static [&'static str]);

const ARITHMETIC: &[OperatorReplacements] = &[
    ("+", &["-"], &["*", "/"]),
    ("-", &["+"], &["*", "/"]),
    ("*", &["/"], &["+", "-"]),
    ("/", &["*"], &["+", "-", "~/"]),
    ("%", &["*"], &["/"]),
    ("~/", &["*"], &["/", "%"]),
];
const EQUALITY: &[OperatorReplacements] = &[
    ("<", &["<=", ">="], &[">"]),
    ("<=", &["<", ">"], &[">="]),
    (">", &[">=", "<="], &["<"]),
    (">=", &[">", "<"], &["<="]),
    ("==", &["!="], &[]),
    ("!=", &["=="], &[]),
];
const LOGICAL: &[OperatorReplacements] = &[("&&", &["||"], &[]), ("||", &["&&"], &[])];
const UPDATE: &[OperatorReplacements] = &[("++", &["--"], &[]), ("--", &["++"], &[])];
const ASSIGNMENT: &[OperatorReplacements] = &[
    ("+=", &["-="], &["*="]),
    ("-=", &["+="], &["*="]),
    ("*=", &["/="], &["+="]),
    ("/=", &["*="], &["-="]),
    ("%=", &["*="], &["/="]),
    ("~/=", &["*="], &[]),
    ("??=", &["="], &[]),
];

const BITWISE: [(&str, &str); 6] =
    [("&", "|"), ("|", "&"), ("^", "|"), ("<<", ">>"), (">>", "<<"), (">>>", "<<")];

pub fn replace_operator(context: &NodeContext, collector: &mut MutantCollector) {
    if let Some((mutator, operator, (_, standard, _))) = find_replacements(context) {
        for &replacement in *standard {
            collector.replace_node(mutator, operator, replacement);
        }
    }
}

pub fn replace_operator_extended(context: &NodeContext, collector: &mut MutantCollector) {
    if let Some((mutator, operator, (_, _, extended))) = find_replacements(context) {
        for &replacement in *extended {
            collector.replace_node(mutator, operator, replacement);
        }
    }
}

fn find_replacements<'a>(
    context: &NodeContext<'a>,
) -> Option<(&'static str, Node<'a>, &'static OperatorReplacements)> {
    let (mutator, table) = match context.kind {
        "additive_expression" | "multiplicative_expression" => ("ArithmeticOperator", ARITHMETIC),
        "relational_expression" | "equality_expression" => ("EqualityOperator", EQUALITY),
        "logical_and_expression" | "logical_or_expression" => ("LogicalOperator", LOGICAL),
        "unary_expression" | "postfix_expression" => ("UpdateOperator", UPDATE),
        "assignment_expression" | "cascade_section" => ("AssignmentOperator", ASSIGNMENT),
        _ => return None,
    };
    let tokens = get_children(context.node);
    let (operator, row) = tokens.iter().find_map(|&token| {
        Some((token, table.iter().find(|(operator, ..)| *operator == context.get_text(token))?))
    })?;
    let has_string = tokens.iter().any(|operand| operand.kind() == "string_literal");
    let is_string_operation =
        has_string && (table == ARITHMETIC || context.get_text(operator) == "+=");
    (!is_string_operation).then_some((mutator, operator, row))
}

/// The standard replacements of a relational or equality operator.
pub fn find_comparison_replacements(operator: &str) -> &'static [&'static str] {
    EQUALITY.iter().find(|row| row.0 == operator).map_or(&[], |row| row.1)
}

/// Replaces a bitwise or shift operator, also in a compound assignment, and removes `~`.
pub fn replace_bitwise_operator(context: &NodeContext, collector: &mut MutantCollector) {
    const MUTATOR: &str = "BitwiseOperator";
    let suffix = match context.kind {
        "bitwise_and_expression" | "bitwise_or_expression" | "bitwise_xor_expression" => "",
        "shift_expression" | "unary_expression" => "",
        "assignment_expression" | "cascade_section" => "=",
        _ => return,
    };
    let tokens = get_children(context.node);
    for &token in &tokens {
        let operator = context.get_text(token).strip_suffix(suffix);
        let (node, replacement) = match BITWISE.iter().find(|row| Some(row.0) == operator) {
            Some((_, replacement)) => (token, format!("{replacement}{suffix}")),
            None if operator == Some("~") => (context.node, context.get_text(tokens[1]).into()),
            None => continue,
        };
        if !is_in_hash_code(context) {
            collector.replace_node(MUTATOR, node, replacement);
        }
    }
}

/// Any way of combining hash codes satisfies the contract of `Object.hashCode`.
fn is_in_hash_code(context: &NodeContext) -> bool {
    let method = context.ancestors().find(|ancestor| ancestor.kind == "method_declaration");
    let signature = method.and_then(|method| method.get_field("signature"));
    signature.is_some_and(|signature| context.get_text(signature).ends_with("get hashCode"))
}

/// `a ?? b` becomes `b`.
pub fn replace_if_null_with_right_operand(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind == "if_null_expression"
        && let [_, _, right_operand] = get_children(context.node)[..]
    {
        collector.replace_node("LogicalOperator", context.node, context.get_text(right_operand));
    }
}

/// `a ?? b` becomes `a`.
pub fn replace_if_null_with_left_operand(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind == "if_null_expression"
        && let [value, _, _] = get_children(context.node)[..]
    {
        collector.replace_node("LogicalOperator", context.node, context.get_text(value));
    }
}

/// `!e` and `-e` become `e`. A negative number in a pattern has a node of another kind.
pub fn remove_prefix_operator(context: &NodeContext, collector: &mut MutantCollector) {
    if matches!(context.kind, "unary_expression" | "constant_pattern")
        && let [operator, operand] = get_children(context.node)[..]
    {
        match context.get_text(operator) {
            "!" => {
                collector.replace_node("BooleanLiteral", context.node, context.get_text(operand))
            }
            "-" => collector.replace_node("UnaryOperator", context.node, context.get_text(operand)),
            _ => {}
        }
    }
}

/// `?.` becomes `.`, and `?[` becomes `[`.
pub fn remove_null_aware_access(context: &NodeContext, collector: &mut MutantCollector) {
    if !context.kind.contains("null_aware_") && context.kind != "assignable_expression" {
        return;
    }
    if let Some(dot) = find_child(context.node, "?.") {
        collector.replace_node("NullAwareAccess", dot, ".");
    } else if let (Some(question_mark), Some(bracket)) =
        (find_child(context.node, "?"), find_child(context.node, "["))
    {
        collector.replace_range(
            "NullAwareAccess",
            question_mark.start_byte()..bracket.end_byte(),
            "[",
        );
    }
}

/// `e!` becomes `e`.
pub fn remove_null_assertion(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind.ends_with("null_assertion_expression")
        && let Some(value) = context.get_field("value")
    {
        collector.replace_node("NullAssertion", context.node, context.get_text(value));
    }
}

/// `await e` becomes `e`.
pub fn remove_await(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind == "await_expression"
        && let [_, value] = get_children(context.node)[..]
    {
        collector.replace_node("RemoveAwait", context.node, context.get_text(value));
    }
}

/// Swaps `++x` and `x++`, unless the value is unused and the mutant would be equivalent.
pub fn swap_prefix_and_postfix(context: &NodeContext, collector: &mut MutantCollector) {
    if matches!(context.kind, "unary_expression" | "postfix_expression")
        && find_child(context.node, "increment_operator").is_some()
        && !is_value_unused(context)
        && let [first, second] = get_named_children(context.node)[..]
    {
        collector.replace_node(
            "UpdateOperator",
            context.node,
            [context.get_text(second), context.get_text(first)].concat(),
        );
    }
}

fn is_value_unused(context: &NodeContext) -> bool {
    context.parent().is_some_and(|NodeContext { node, kind, .. }| {
        kind == "expression_statement"
            || node
                .children_by_field_name("update", &mut node.walk())
                .any(|update| update == context.node)
    })
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::{assert_body_mutants, assert_extended_mutants};

    #[test]
    fn arithmetic_is_skipped_only_for_string_literal_operands() {
        assert_body_mutants("Arithmetic", r#"a + '$b'; 'a' "b" * c; a - r'b';"#, &[]);
        assert_body_mutants(
            "Arithmetic",
            "('a') + b; 'a'.b * c; super + 'a' - b;",
            &["+ → -", "* → /", "- → +"],
        );
        assert_body_mutants(
            "Assignment",
            "a += 'b' 'c'; a += ('b'); a ??= 'b'; a *= 'b';",
            &["+= → -=", "??= → =", "*= → /="],
        );
    }

    #[test]
    fn cascade_assignments_are_mutated() {
        assert_body_mutants(
            "Assignment",
            "a..b -= c..d += 'e'..[f] ??= g..h = i %= j;",
            &["-= → +=", "??= → =", "%= → *="],
        );
    }

    #[test]
    fn bitwise_and_type_operators_have_no_mutants() {
        assert_body_mutants(
            "",
            "a &= b; a |= b; a ^= b; a >>= b; a >>>= ~b; a = b! as C; a is! B;",
            &[],
        );
        assert_body_mutants("", "switch ((a, {b}, {c: d})) { case _ when e: }", &[]);
    }

    #[test]
    fn operand_ranges_follow_dart_precedence() {
        assert_body_mutants(
            "Logical",
            "x = a ?? () => b ?? c;",
            &["a ?? () => b ?? c → () => b ?? c", "b ?? c → c"],
        );
        assert_body_mutants(
            "Unary",
            "x = -await a.b * -c!;",
            &["-await a.b → await a.b", "-c! → c!"],
        );
    }

    #[test]
    fn extended_set_adds_operator_mutants() {
        assert_extended_mutants(
            "Arithmetic",
            "a + b; a / b; a + '';",
            &["+ → *", "+ → /", "/ → +", "/ → -", "/ → ~/"],
        );
        assert_extended_mutants("Equality", "a < b; a >= b; a == b;", &["< → >", ">= → <="]);
        assert_extended_mutants("Assignment", "a += b; a ??= b;", &["+= → *="]);
        assert_extended_mutants(
            "NullAware",
            "a?.b = c?[d]; a..b?.c; x = [?a, ?[b]];",
            &["?. → .", "?[ → [", "?. → ."],
        );
        assert_extended_mutants("NullAssertion", "a!.b; a..b!.c;", &["a! → a", "b! → b"]);
        assert_extended_mutants("RemoveAwait", "await this;", &["await this → this"]);
        assert_extended_mutants(
            "Update",
            "f(a++, --b.c); a++; for (;; a++) ;",
            &["a++ → ++a", "--b.c → b.c--"],
        );
    }

    #[test]
    fn extended_mutant_never_shares_standard_key() {
        assert_extended_mutants("Logical", "a ?? b; 'a  b' ?? 'a b';", &["a ?? b → a"]);
    }
}
