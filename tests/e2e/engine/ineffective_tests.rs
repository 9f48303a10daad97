//! Tests that are skipped at run time, and tests that kill no mutant.

use super::*;

with_dart! {
    fn test_skipped_at_run_time_fails_gate() {
        let project = create_package("=== lib/tax.dart\nint rate() => 0;");
        let skipped_tag = "tags:\n  slow:\n    skip: too slow\n";
        for (header, options, test_config, location) in [
            ("", "tags: 'slow'", skipped_tag, "test/tax_test.dart:5"),
            ("", "testOn: 'browser'", "", "test/tax_test.dart:5"),
            ("@TestOn('browser') library; ", "", "", "test/tax_test.dart"),
        ] {
            let tests = format!("void main() {{\n  test('a', () => expect(rate(), 0));\n  test('b', rate, {options});\n}}\n");
            project.write_file("test/tax_test.dart", &format!("{header}{IMPORTS}{tests}"));
            project.write_file("dart_test.yaml", test_config);
            for flags in [&["mutation"][..], &["mutation", "--one-by-one"]] {
                assert_eq!(project.run_batch_json(flags).assert_exit_code(1).list_findings(), [format!("test-skipped {location}")], "{header}{options}");
            }
        }
        project.write_file("test/tax_test.dart", "void main() {}\n");
        assert_eq!(project.run_batch_json(&["mutation"]).assert_exit_code(1).list_findings(), ["test-skipped test/tax_test.dart"]);
    }

    fn file_argument_is_mutated_despite_skipped_test() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === test/tax_test.dart
            @imports
            void main() {
              test('weak', rate);
              test('later', rate, skip: true);
            }"#,
        );
        for _ in ["first run", "rerun without changes"] {
            let findings = project.run_batch_json(&["mutation", "lib/tax.dart"]).assert_exit_code(1).list_findings();
            assert_eq!(findings, ["mutant-survived lib/tax.dart:1", "test-skipped test/tax_test.dart:5"]);
        }
    }

    fn idle_tests_flag_warns_about_test_that_kills_no_mutant() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === test/tax_test.dart
            @imports
            void main() {
              test('kills first', () => expect(rate(), 0));
              test('checks nothing', rate);
              test('kills too', () => expect(rate(), isNot(1)));
            }"#,
        );
        assert_eq!(project.run_batch_json(&["mutation"]).assert_exit_code(0).list_findings(), [""; 0]);
        for flags in [&["mutation", "--idle-tests"][..], &["mutation", "--idle-tests", "--one-by-one"]] {
            assert_eq!(project.run_batch_json(flags).assert_exit_code(0).list_findings(), ["test-kills-nothing test/tax_test.dart:5"]);
        }
    }
}
