//! JUnit XML: a suite for each command in each package, and a case for each gate or other file.

use std::io::{self, Write};

use indexmap::IndexMap;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::section::Section;
use crate::cli::args::PROGRAM_NAME;
use crate::cli::output::is_unsafe_character;
use crate::finding::Finding;
use crate::manifest;

pub fn write_test_suites(out: &mut impl Write, sections: &[Section]) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attribute(("name", PROGRAM_NAME)).write_inner_content(
        |xml| sections.iter().try_for_each(|section| write_test_suite(xml, section)),
    )?;
    writeln!(xml.into_inner())
}

fn write_test_suite(xml: &mut Writer<impl Write>, section: &Section) -> io::Result<()> {
    let mut cases: IndexMap<&str, Vec<&Finding>> =
        section.gates.keys().map(|gate| (gate.as_str(), Vec::new())).collect();
    for finding in &section.result.findings {
        cases.entry(&finding.file).or_default().push(finding);
    }
    if cases.is_empty() {
        cases.insert(manifest::FILE, Vec::new());
    }
    let name = replace_invalid_characters(
        format!("{} {}", section.label, section.package_directory).trim(),
    );
    let failure_count = cases.values().filter_map(|findings| find_first_error(findings)).count();
    let error_count = usize::from(section.error.is_some());
    xml.create_element("testsuite")
        .with_attribute(("name", name.as_str()))
        .with_attribute(("tests", cases.len().to_string().as_str()))
        .with_attribute(("failures", failure_count.to_string().as_str()))
        .with_attribute(("errors", error_count.to_string().as_str()))
        .write_inner_content(|xml| {
            for (file, findings) in &cases {
                let path = replace_invalid_characters(&section.resolve_path(file));
                xml.create_element("testcase")
                    .with_attributes([("classname", &*name), ("name", &path), ("file", &path)])
                    .write_inner_content(|xml| write_case_result(xml, section, &path, findings))?;
            }
            Ok(())
        })?;
    Ok(())
}

fn write_case_result(
    xml: &mut Writer<impl Write>,
    section: &Section,
    path: &str,
    findings: &[&Finding],
) -> io::Result<()> {
    let format_finding = |finding: &&Finding| {
        let line = finding.get_line().map_or_default(|line| format!(":{line}"));
        format!("{path}{line}: {}: {}\n", finding.code.name(), section.format_message(finding))
    };
    let text =
        section.error.clone().unwrap_or_else(|| findings.iter().map(format_finding).collect());
    let text = replace_invalid_characters(&text);
    let element = if section.error.is_some() {
        xml.create_element("error").with_attribute(("message", text.as_str()))
    } else if let Some(Finding { code, .. }) = find_first_error(findings) {
        xml.create_element("failure")
            .with_attributes([("type", code.name()), ("message", code.summary())])
    } else if findings.is_empty() {
        return Ok(());
    } else {
        xml.create_element("system-out")
    };
    element.write_text_content(BytesText::new(&text))?;
    Ok(())
}

fn find_first_error<'a>(findings: &[&'a Finding]) -> Option<&'a Finding> {
    findings.iter().copied().find(|finding| finding.is_error())
}

/// XML 1.0 forbids most control characters, even as character references. The other unsafe
/// characters are replaced too, since the document may be printed to a terminal.
fn replace_invalid_characters(text: &str) -> String {
    let is_illegal = |c: char| is_unsafe_character(c) || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace("\r\n", "\n").replace(is_illegal, "\u{fffd}")
}
