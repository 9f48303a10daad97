//! Parses types in the analysis server's display format, in which every typedef is expanded.

/// The `R` of a declaration such as `R name(…)` or `R get name`.
pub fn parse_declared_return_type(declaration: &str) -> &str {
    let continues_type =
        |rest: &str| rest.starts_with(" Function(") || rest.starts_with(" Function<");
    let end =
        find_top_level_spaces(declaration).find(|&offset| !continues_type(&declaration[offset..]));
    &declaration[..end.unwrap_or(declaration.len())]
}

/// The `R` of `R Function(…)`.
pub fn parse_function_return_type(function_type: &str) -> &str {
    &function_type[..find_top_level_spaces(function_type).last().unwrap_or(function_type.len())]
}

/// The `X` of `name<X>` or `name<X>?`.
pub fn parse_type_argument<'t>(name: &str, type_text: &'t str) -> Option<&'t str> {
    let arguments = type_text.strip_prefix(name)?.strip_prefix('<')?;
    arguments.trim_end_matches('?').strip_suffix('>')
}

/// The offsets of the spaces in `text` that are outside all brackets.
fn find_top_level_spaces(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    text.char_indices().filter_map(move |(offset, character)| {
        match character {
            '(' | '<' => depth += 1,
            ')' | '>' => depth -= 1,
            _ => {}
        }
        (character == ' ' && depth == 0).then_some(offset)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn return_type_may_be_record_or_function_type() {
        assert_eq!(
            parse_declared_return_type("(int, {int b})? f([String s = ') '])"),
            "(int, {int b})?"
        );
        assert_eq!(parse_declared_return_type("int? Function(int) get f"), "int? Function(int)");
        assert_eq!(parse_declared_return_type("Map<int, int>? <(dynamic o)"), "Map<int, int>?");
        assert_eq!(
            parse_function_return_type("X Function()? Function<X extends num>(X)"),
            "X Function()?"
        );
        assert_eq!(parse_type_argument("Future", "Future<int> Function()"), None);
    }
}
