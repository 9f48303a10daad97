// A multi-root workspace of two copies of the example package, in a temporary directory. Neither
// has a manifest at first.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

const TESTS_DIRECTORY = path.resolve(import.meta.dirname, "../../../tests");

export const BOUNDARY_ASSERTION = "expect(shippingFee(5000, 1000), 0);";

export class Fixture {
  readonly root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "dart-gates-")));
  readonly workspace = this.resolvePath("shop.code-workspace");

  constructor() {
    fs.cpSync(path.join(TESTS_DIRECTORY, "fakes"), this.resolvePath("fakes"), { recursive: true });
    this.addCheckoutPackage();
    this.copyExample("billing", "test/due_date_test.dart");
    // The extension must ignore these two keys in workspace settings.
    const settings = {
      "dartGates.runOnSave": true,
      "dartGates.serverPath": this.resolvePath("checkout/no-such-binary"),
    };
    const folders = [{ path: "checkout" }, { path: "billing" }];
    this.writeFile("shop.code-workspace", JSON.stringify({ folders, settings }));
  }

  resolvePath(file: string): string {
    return path.join(this.root, file);
  }

  readFile(file: string): string {
    return fs.readFileSync(this.resolvePath(file), "utf8");
  }

  writeFile(file: string, text: string): void {
    fs.mkdirSync(path.dirname(this.resolvePath(file)), { recursive: true });
    fs.writeFileSync(this.resolvePath(file), text);
  }

  replaceText(file: string, oldText: string, newText: string): void {
    assert.ok(this.readFile(file).includes(oldText), `${file} does not contain "${oldText}"`);
    this.writeFile(file, this.readFile(file).replace(oldText, newText));
  }

  /** Writes the example's manifest to the package `name`, with `gate` as its only gate. */
  writeManifest(name: string, gate: string): void {
    const text = fs.readFileSync(path.join(TESTS_DIRECTORY, "example/test-gates.json"), "utf8");
    const manifest = JSON.parse(text) as { gates: { path: string }[] };
    manifest.gates = manifest.gates.filter((entry) => entry.path === gate);
    this.writeFile(`${name}/test-gates.json`, JSON.stringify(manifest, null, 2));
  }

  /** Runs `dart-gates --batch <command>` in `checkout` and returns its exit code. */
  runBatch(command: string): number | null {
    const options = { cwd: this.resolvePath("checkout") };
    return spawnSync(path.resolve("dist/dart-gates"), ["--batch", command], options).status;
  }

  remove(): void {
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }

  /**
   * `lib/fee.dart` has three survivors: two at the free-shipping threshold, one in an error message.
   * One line of `lib/money.dart` differs from the last commit.
   */
  private addCheckoutPackage(): void {
    this.copyExample("checkout", "test/fee_test.dart");
    const test = "checkout/test/fee_test.dart";
    this.replaceText(test, BOUNDARY_ASSERTION, "");
    this.replaceText(test, "shippingFee(5000, 1000, express", "shippingFee(6000, 1000, express");
    this.replaceText(test, "'A parcel must weigh something.'", "anything");
    for (const file of ["due_date", "receipt"])
      fs.rmSync(this.resolvePath(`checkout/lib/${file}.dart`));
    const commit = "-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -ma";
    for (const commandLine of ["init -b main", "add lib", commit]) {
      execFileSync("git", commandLine.split(" "), { cwd: this.resolvePath("checkout") });
    }
    this.replaceText("checkout/lib/money.dart", "amount * percent", "percent * amount");
  }

  /** Copies the example package as `name`, with `test` as its only test. */
  private copyExample(name: string, test: string): void {
    for (const relativePath of ["lib", test, "pubspec.yaml", "pubspec_overrides.yaml"]) {
      fs.cpSync(
        path.join(TESTS_DIRECTORY, "example", relativePath),
        this.resolvePath(`${name}/${relativePath}`),
        {
          recursive: true,
        },
      );
    }
    this.replaceText(`${name}/pubspec.yaml`, "name: checkout", `name: ${name}`);
    this.replaceText(`${name}/${test}`, "package:checkout/", `package:${name}/`);
    execFileSync("dart", ["pub", "get", "--offline"], { cwd: this.resolvePath(name) });
  }
}
