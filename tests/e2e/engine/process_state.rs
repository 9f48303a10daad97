//! Tests share a VM until a run shows that they use process state, and then only their file falls
//! back.

use serde_json::json;

use super::*;

with_dart! {
    /// The dependency's subprocess is never started.
    fn tests_that_read_fixtures_run_in_isolates() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 2;
            === test/limit.txt
            3
            === ../tools/pubspec.yaml
            {name: tools, environment: {sdk: ^3.7.0}}
            === ../tools/lib/tools.dart
            import 'dart:io';
            String read(String path) => path.isEmpty ? '${Process.runSync('pwd', [])}' : File(path).readAsStringSync();
            === test/tax_test.dart
            @Timeout(Duration(minutes: 2))
            library;
            import 'dart:io';
            import 'package:tools/tools.dart';
            @imports
            void main() => test('reads', () async {
              final scratch = File('${Directory.systemTemp.path}/scratch');
              expect(await scratch.exists(), isFalse);
              await scratch.writeAsString(read('test/limit.txt'));
              expect(rate(), lessThan(int.parse(scratch.readAsStringSync())));
              scratch.deleteSync();
            });"#,
        );
        project.replace_text("pubspec.yaml", "dev_dep", "dependencies: {tools: {path: ../tools}}\ndev_dep");
        project.run_dart(&["pub", "get", "--offline"]).assert_exit_code(0);
        let results = run_mutation(&project, &[]);
        assert_eq!(results.list_statuses(), ["2 → 3: Killed", "2 → 1: Survived"]);
        assert!(results.output.contains(&format!("{ISOLATE_STRATEGY} [")), "{}", results.output);
        assert!(!project.root.join(".dart_tool/dart-gates/sandbox-0").exists());
        project.write_file("test/limit.txt", "4");
        project.run_batch(&["mutation-result"]).assert_output_contains("test/limit.txt");
    }

    fn mutant_is_trapped_before_it_changes_process_state() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool deletes() => false;
            bool spawns() => false;
            === data.txt
            kept
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() => test('keeps', () {
              if (deletes()) File('data.txt').deleteSync();
              if (spawns()) Process.runSync('rm', ['data.txt']);
            });"#,
        );
        let results = run_mutation(&project, &[]);
        assert_eq!(results.list_statuses(), ["false → true: Survived"; 2]);
        let expected = "the test runner for 2 mutants (it writes data.txt; test/tax_test.dart uses `Process`)";
        assert!(results.output.contains(expected), "{}", results.output);
        assert_eq!(project.read_file("data.txt"), "kept\n");
    }

    fn only_file_with_subprocess_falls_back_and_its_coverage_counts() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            int fee() => 0;
            int unused() => 0;
            === bin/fee.dart
            import 'package:shop/tax.dart';
            void main() => print(fee());
            === lib/tax_test.dart
            @imports
            void main() => test('rate', () => expect(rate(), 0));
            === test/shell.dart
            import 'dart:io';
            String runFee() => Process.runSync(Platform.resolvedExecutable, ['bin/fee.dart']).stdout;
            === test/tax_test.dart
            import 'package:test/test.dart';
            import 'shell.dart';
            void main() => test('fee', () => expect(runFee(), '0\n'));"#,
        );
        let results = run_mutation(&project, &[]);
        assert_eq!(results.list_statuses(), ["0 → 1: Killed", "0 → 1: Killed", "0 → 1: NoCoverage"]);
        assert_eq!(results.mutants[1]["coveredBy"], json!(["test/tax_test.dart#0"]));
        let expected = "test/tax_test.dart: a process for each mutant that it covers, because \
                        test/shell.dart uses `Process` (test/tax_test.dart → test/shell.dart)";
        assert!(results.output.contains(expected) && results.output.contains(ISOLATE_STRATEGY), "{}", results.output);
    }
}
