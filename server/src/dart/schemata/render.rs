//! Generates the instrumented text of a file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::function::Function;
use super::instrumentation::{Instrumentation, Purpose};
use super::schema::Schema;
use super::unit::{Initializer, UnitKind};
use crate::dart::driver_api::{
    CALL_COPY, COVER, ENTER_FUNCTION, ENTER_IMPURE_FUNCTION, EVALUATE_INITIALIZER, INITIALIZER,
    PREFIX, SELECT_MUTANT,
};
use crate::dart::mutators::Mutant;
use crate::dart::quote_string;
use crate::text::{Edit, apply_edits};

/// The maximum number of copies that are dispatched by linear search instead of binary search.
const MAX_LINEAR_DISPATCH: usize = 4;

/// A mutant and its index in the file.
pub type IndexedMutant<'a> = (usize, &'a Mutant);

/// Which parts of a schema are generated.
#[derive(Debug, Clone, Default)]
pub struct RenderOptions {
    /// The program's number for the file's probe 0.
    pub first_probe: usize,
    pub coverage_probes: BTreeSet<usize>,
    /// The units whose constant is made `final`.
    pub variable_constants: BTreeSet<usize>,
    /// The units that do not compile with probes.
    pub excluded_units: BTreeSet<usize>,
    /// The file does not compile with probes, so it has only traps and clock rewrites.
    pub is_excluded: bool,
}

/// An instrumented source text, with the origin of each generated range.
#[derive(Debug, Default)]
pub struct InstrumentedSource {
    pub text: String,
    /// A nested range precedes the ranges that contain it.
    origins: Vec<(Range<usize>, ErrorOrigin)>,
}

/// The generated code that caused a compile error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorOrigin {
    Mutant(usize),
    /// The copy must have the type of the original, which the mutant alone need not.
    MaybeMutant(usize),
    Unit(usize),
}

impl InstrumentedSource {
    pub fn find_error_origin(&self, offset: usize) -> Option<ErrorOrigin> {
        self.origins.iter().find(|(range, _)| range.contains(&offset)).map(|(_, origin)| *origin)
    }

    fn append_with_origin(&mut self, text: &str, origin: ErrorOrigin) {
        self.origins.push((self.text.len()..self.text.len() + text.len(), origin));
        self.text += text;
    }
}

pub struct Renderer<'a> {
    schema: &'a Schema,
    options: &'a RenderOptions,
    /// Sorted so that an instrumentation precedes those nested in it.
    instrumentations: Vec<Instrumentation>,
}

impl<'a> Renderer<'a> {
    /// For the driver's library at `probe_uri`. With `counts_calls`, each function has a probe.
    pub fn new(
        schema: &'a Schema,
        options: &'a RenderOptions,
        probe_uri: &str,
        counts_calls: bool,
    ) -> Self {
        let mut renderer = Self { schema, options, instrumentations: Vec::new() };
        let mut coverage_probes = options.coverage_probes.clone();
        for unit in schema.iter_function_units().filter(|_| counts_calls) {
            coverage_probes.remove(&unit.region_index);
            let function =
                if unit.has_side_effects { ENTER_IMPURE_FUNCTION } else { ENTER_FUNCTION };
            renderer.add_probe(unit.region_index, function, Purpose::Calls);
        }
        coverage_probes.iter().for_each(|&it| renderer.add_probe(it, COVER, Purpose::Coverage));
        renderer.instrumentations.extend_from_slice(&schema.instrumentations);
        renderer.finish(probe_uri)
    }

    /// For the test runner's library at `probe_uri`, which records only coverage.
    pub fn for_test_runner(
        schema: &'a Schema,
        options: &'a RenderOptions,
        probe_uri: &str,
    ) -> Self {
        let mut renderer = Self { schema, options, instrumentations: Vec::new() };
        for &probe in &options.coverage_probes {
            renderer.add_probe(probe, COVER, Purpose::Calls);
        }
        renderer.finish(probe_uri)
    }

    fn add_probe(&mut self, probe: usize, function: &str, purpose: Purpose) {
        let call = format!("{PREFIX}.{function}({})", self.options.first_probe + probe);
        self.instrumentations.extend(self.schema.regions[probe].insert_call(&call, purpose));
    }

    fn finish(mut self, probe_uri: &str) -> Self {
        let RenderOptions { excluded_units, is_excluded, .. } = self.options;
        let excluded: Vec<_> = excluded_units.iter().map(|&it| &self.schema.units[it]).collect();
        self.instrumentations.retain(|it| {
            it.purpose == Purpose::Correctness
                || !is_excluded && !excluded.iter().any(|unit| unit.range.contains(&it.owner.start))
        });
        if let Some(offset) = self.schema.import_offset {
            let import = format!("import {} as {PREFIX};", quote_string(probe_uri));
            self.add_edit((offset..offset, import));
        }
        self.sort_instrumentations();
        self
    }

    fn add_edit(&mut self, edit: Edit) {
        let instrumentation =
            Instrumentation::from_edit(edit.0.clone(), edit, Purpose::Correctness);
        self.instrumentations.push(instrumentation);
    }

    fn sort_instrumentations(&mut self) {
        self.instrumentations.sort_by_key(|it| (it.owner.start, Reverse(it.owner.end)));
    }

    /// The edits that write `mutant` in, with the instrumentation other than statement coverage.
    pub fn build_edits(&self, mutant: Option<&Mutant>) -> Vec<Edit> {
        self.collect_edits(&(0..self.schema.text.len() + 1), Variant::Mutated(mutant))
    }

    pub fn apply_mutant(&self, mutant: Option<&Mutant>) -> String {
        apply_edits(&self.schema.text, self.build_edits(mutant))
    }

    /// Generates the text with each of `mutants`, all of which must have a selector probe.
    pub fn generate_schemata(mut self, mutants: &[IndexedMutant]) -> InstrumentedSource {
        let schema = self.schema;
        let mut by_probe = BTreeMap::<usize, Vec<IndexedMutant>>::new();
        for &(index, mutant) in mutants {
            let probe = schema.place_mutant(mutant).selector_probe;
            probe.into_iter().for_each(|it| by_probe.entry(it).or_default().push((index, mutant)));
        }
        for (probe, mutants) in by_probe.split_off(&schema.regions.len()) {
            self.add_literal_mutants(probe, &mutants);
        }
        let constants = self.options.variable_constants.iter();
        for constant in constants.filter_map(|&index| schema.get_constant(index)) {
            self.add_edit((constant.keyword.clone(), "final".to_owned()));
        }
        self.sort_instrumentations();

        let (mut output, mut rendered_end) = (InstrumentedSource::default(), 0);
        for (index, unit) in schema.units.iter().enumerate() {
            output.text += &self.render_range(rendered_end..unit.range.start, Variant::Original);
            let start = output.text.len();
            let mut mutants = by_probe.remove(&unit.region_index).unwrap_or_default();
            mutants.sort_by_key(|(index, _)| *index);
            let probe = self.options.first_probe + unit.region_index;
            match &unit.kind {
                _ if mutants.is_empty() && !self.options.variable_constants.contains(&index) => {
                    output.text += &self.render_range(unit.range.clone(), Variant::Original);
                }
                UnitKind::Function(it) => self.write_function(it, probe, &mutants, &mut output),
                UnitKind::Initializer(it) => {
                    self.write_initializer(it, &unit.range, probe, &mutants, &mut output);
                }
            }
            output.origins.push((start..output.text.len(), ErrorOrigin::Unit(index)));
            rendered_end = unit.range.end;
        }
        output.text += &self.render_range(rendered_end..schema.text.len(), Variant::Original);
        output
    }

    /// A literal needs no copy of its unit, so a large table grows only linearly.
    fn add_literal_mutants(&mut self, probe: usize, mutants: &[IndexedMutant]) {
        let selector = format!("{PREFIX}.{SELECT_MUTANT}({})", self.options.first_probe + probe);
        let format_arm = |(index, mutant): &IndexedMutant| {
            format!("{selector} == {index} ? ({}) : ", mutant.replacement)
        };
        let prefix = format!("({}", mutants.iter().map(format_arm).collect::<String>());
        let range = self.schema.literals[probe - self.schema.regions.len()].clone();
        let instrumentation =
            Instrumentation::wrap_range(range.clone(), range, prefix, ")", Purpose::Coverage);
        self.instrumentations.push(instrumentation);
    }

    /// Each copy is a closure, which the VM compiles only when it is called.
    fn write_initializer(
        &self,
        initializer: &Initializer,
        range: &Range<usize>,
        probe: usize,
        mutants: &[IndexedMutant],
        output: &mut InstrumentedSource,
    ) {
        let format_closure = |copy| {
            let value = self.render_range(range.clone(), copy);
            match &initializer.constant {
                Some(constant) => format!(
                    "() {{ const {} {PREFIX}Value = {value}; return {PREFIX}Value; }}",
                    constant.declared_type
                ),
                None if initializer.has_context_type => format!("() => ({value})"),
                // The original's type must not be the context of a mutant.
                None => format!("() {{ final {PREFIX}Value = {value}; return {PREFIX}Value; }}"),
            }
        };
        let original = format_closure(Variant::Original);
        let (call, to_origin): (_, fn(usize) -> ErrorOrigin) = match initializer.has_context_type {
            true => (format!("{EVALUATE_INITIALIZER}({probe}, {original}, "), ErrorOrigin::Mutant),
            false => {
                (format!("{INITIALIZER}({probe}, {original}).evaluate("), ErrorOrigin::MaybeMutant)
            }
        };
        output.text += &format!(" {PREFIX}.{call}{{");
        for &(index, mutant) in mutants {
            let closure = format_closure(Variant::Mutated(Some(mutant)));
            output.append_with_origin(&format!("\n{index}: {closure},"), to_origin(index));
        }
        output.text += "})";
    }

    fn write_function(
        &self,
        function: &Function,
        probe: usize,
        mutants: &[IndexedMutant],
        output: &mut InstrumentedSource,
    ) {
        // The original of a generator or an `async` function is a copy, which has the modifier.
        let has_modifier = !function.modifier.is_empty();
        output.text += &format!("{{ final {PREFIX}Active = {PREFIX}.{SELECT_MUTANT}({probe});");
        if !has_modifier {
            output.text += &format!(" if ({PREFIX}Active >= 0)");
        }
        output.text += " {";
        for (index, name) in function.parameters.iter().flatten().enumerate() {
            output.text += &format!(" final {PREFIX}{index} = {name};");
        }
        if has_modifier {
            let (declaration, original) = self.format_copy(function, Variant::Original);
            let call = match function.return_type {
                Some(_) => format!("{original}()"),
                None => format!("{PREFIX}.{CALL_COPY}(() => {original})"),
            };
            output.text += &format!(" if ({PREFIX}Active < 0) {{ {declaration} return {call}; }}");
        }
        // In a closure, the dispatch does not slow the VM's compilation of the original.
        let type_argument = function.return_type.as_ref().map_or_default(|it| format!("<{it}>"));
        let (prefix, suffix) =
            if function.is_constructor { ("", " return;") } else { ("return ", "") };
        output.text += &format!(" {prefix}{PREFIX}.{CALL_COPY}{type_argument}(() {{");
        self.write_dispatch(function, mutants, output);
        // With an unmutated copy, an error that the form of a copy causes is not only in mutants.
        let (declaration, unmutated) = self.format_copy(function, Variant::Mutated(None));
        output.text += &format!("\n{declaration} return {unmutated}; }});{suffix} }}");
        if !has_modifier {
            output.text += &format!("\n{}", self.format_statement(function, Variant::Original));
        }
        output.text += " }";
    }

    /// Selects the active copy by binary search.
    /// `mutants` is sorted by index.
    fn write_dispatch(
        &self,
        function: &Function,
        mutants: &[IndexedMutant],
        output: &mut InstrumentedSource,
    ) {
        if mutants.len() > MAX_LINEAR_DISPATCH {
            let (lower, upper) = mutants.split_at(mutants.len() / 2);
            output.text += &format!("\nif ({PREFIX}Active < {}) {{", upper[0].0);
            self.write_dispatch(function, lower, output);
            output.text += "\n} else {";
            self.write_dispatch(function, upper, output);
            output.text += "\n}";
            return;
        }
        for &(index, mutant) in mutants {
            let (declaration, copy) = self.format_copy(function, Variant::Mutated(Some(mutant)));
            let origin = match function.return_type {
                Some(_) => ErrorOrigin::Mutant(index),
                None => ErrorOrigin::MaybeMutant(index),
            };
            output.append_with_origin(
                &format!("\nif ({PREFIX}Active == {index}) {{ {declaration} return {copy}; }}"),
                origin,
            );
        }
    }

    /// The body as a local function: its declaration, if it has one, and the expression for it. Each
    /// copy has its own variables for the parameters, so other copies do not affect its type
    /// promotions. The VM compiles it on its first call, so a program runs even if a copy has errors.
    fn format_copy(&self, function: &Function, copy: Variant) -> (String, String) {
        let parameters = function.parameters.iter().flatten().enumerate();
        let variables: String =
            parameters.map(|(index, name)| format!("var {name} = {PREFIX}{index}; ")).collect();
        let modifier = &self.schema.text[function.modifier.clone()];
        let body =
            format!("() {modifier}{{ {variables}{} }}", self.format_statement(function, copy));
        match &function.return_type {
            Some(return_type) => {
                (format!("{return_type} {PREFIX}Copy{body}"), format!("{PREFIX}Copy"))
            }
            None => (String::new(), body),
        }
    }

    /// Formats the body of `function` as one statement.
    fn format_statement(&self, function: &Function, copy: Variant) -> String {
        let code = self.render_range(function.code.clone(), copy);
        match (function.is_expression, function.returns_void) {
            (false, _) => code,
            // In a void function, an `=>` body may have any type, but a `return` value may not.
            (true, true) => format!("return ({code}) as dynamic;"),
            (true, false) => format!("return {code};"),
        }
    }

    fn render_range(&self, range: Range<usize>, copy: Variant) -> String {
        let shift_edit = |(edit_range, replacement): Edit| {
            (edit_range.start - range.start..edit_range.end - range.start, replacement)
        };
        let edits = self.collect_edits(&range, copy).into_iter().map(shift_edit);
        apply_edits(&self.schema.text[range.clone()], edits.collect())
    }

    fn collect_edits(&self, range: &Range<usize>, copy: Variant) -> Vec<Edit> {
        let contains_range = |outer: &Range<usize>, inner: &Range<usize>| {
            outer.start <= inner.start && inner.end <= outer.end
        };
        let first = self.instrumentations.partition_point(|entry| entry.owner.start < range.start);
        let end = self.instrumentations.partition_point(|entry| entry.owner.start < range.end);
        let mutant = if let Variant::Mutated(mutant) = copy { mutant } else { None };
        let retained = self.instrumentations[first..end].iter().filter(|entry| {
            let is_replaced = |mutant @ Mutant { range, .. }: &Mutant| {
                let fits =
                    entry.is_wrapper && *range == entry.owner && !mutant.may_add_else_branch();
                let offsets = [entry.start_edit.0.start, entry.end_edit.0.end];
                contains_range(range, &entry.owner) && !fits
                    || offsets.iter().any(|&offset| range.start < offset && offset < range.end)
            };
            contains_range(range, &entry.owner)
                && (entry.purpose != Purpose::Coverage || matches!(copy, Variant::Original))
                && !mutant.is_some_and(is_replaced)
        });
        // Of the instrumentations that end at the same offset, the innermost closes first.
        let end_edits = retained.clone().rev().map(|entry| &entry.end_edit);
        let mutation = mutant.map(|mutant| (mutant.range.clone(), mutant.replacement.clone()));
        end_edits.chain(retained.map(|entry| &entry.start_edit)).cloned().chain(mutation).collect()
    }
}

#[derive(Clone, Copy)]
enum Variant<'a> {
    /// The code that runs unless one of its unit's copies is active.
    Original,
    Mutated(Option<&'a Mutant>),
}
