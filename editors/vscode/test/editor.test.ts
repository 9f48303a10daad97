// End-to-end test of the packaged extension. Each step depends on the previous one, and
// saves a screenshot in build/screenshots.

import assert from "node:assert/strict";
import { cpSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import path from "node:path";
import { after, before, describe, it } from "node:test";
import type { Browser } from "playwright-core";
import { CodeServer } from "./codeServer.ts";
import { BOUNDARY_ASSERTION, Fixture } from "./fixture.ts";
import { waitUntil, findOnPath, findProcesses, killProcess } from "./processes.ts";
import { launchBrowser, Workbench } from "./workbench.ts";

const GATE = "checkout/lib/fee.dart";
const TEST = "checkout/test/fee_test.dart";
const MANIFEST = "checkout/test-gates.json";
const REPORT = "checkout/reports/mutation/mutation.json";
const HANGING_TEST = "test('hangs', () => Future.delayed(Duration(hours: 1)));";

describe("the extension in code-server", () => {
  const fixture = new Fixture();
  let codeServer: CodeServer | undefined;
  let browser: Browser | undefined;
  let ui: Workbench;
  let stepCount = 0;
  let hasFailed = false;

  const findServerProcesses = () =>
    findProcesses(fixture.root).filter((line) => line.endsWith("dart-gates --stdio"));

  function defineStep(name: string, body: () => Promise<void>): void {
    const screenshotName = String(++stepCount).padStart(2, "0");
    it(name, async (context) => {
      if (hasFailed) {
        context.skip("an earlier step failed");
        return;
      }
      hasFailed = true;
      try {
        await body();
      } catch (error) {
        context.diagnostic(`The extension's log:\n${codeServer?.readLog("Dart Gates.log") ?? ""}`);
        throw error;
      } finally {
        await ui.saveScreenshot(screenshotName);
      }
      hasFailed = false;
    });
  }

  before(async () => {
    rmSync("build/screenshots", { recursive: true, force: true });
    codeServer = new CodeServer(fixture);
    browser = await launchBrowser();
    ui = await Workbench.open(browser, await codeServer.waitForAddress(), fixture.workspace);
  });

  after(async () => {
    await browser?.close();
    codeServer?.stop();
    await waitUntil(() => {
      assert.deepEqual(findProcesses(fixture.root), []);
    });
    fixture.remove();
  });

  defineStep("runs nothing in an untrusted workspace", async () => {
    await ui.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
    await ui.openFile(GATE);
    fixture.writeFile("billing/other.json", "{}");
    await ui.openFile("billing/other.json");
    // Activation events have fired once the built-in JSON extension is active.
    await waitUntil(() => {
      assert.match(codeServer?.readLog("remoteexthost.log") ?? "", /json-language-features/);
    });
    assert.deepEqual(findServerProcesses(), []);
    assert.equal(await ui.statusItem.count(), 0);
    await ui.page.keyboard.press("F1");
    await ui.page.locator(".quick-input-widget input").fill(">Dart Gates: Mutate");
    await ui.page.getByText("No matching commands").first().waitFor();
    await ui.page.keyboard.press("Escape");
  });

  defineStep(
    "starts one bundled server for both workspace folders once they are trusted",
    async () => {
      await ui.runCommand("Workspaces: Manage Workspace Trust");
      await ui.page
        .getByRole("button", { name: /^Trust\b/ })
        .first()
        .click();
      await ui.expectStatus("not run", "Mutants");
      await ui.runCommand("View: Close All Editors");
      assert.equal(findServerProcesses().length, 1);
    },
  );

  defineStep("welcomes in the Testing view, which links to the walkthrough", async () => {
    await ui.runCommand("Testing: Focus on Test Explorer View");
    await ui.page.getByRole("button", { name: "Mutate Package" }).waitFor();
    await ui.page.locator(".welcome-view a", { hasText: "Dart Gates walkthrough" }).click();
    await ui.page.locator(".getting-started-step", { hasText: "Kill the survivors" }).waitFor();
    assert.deepEqual(findProcesses(fixture.resolvePath("checkout")), []);
  });

  defineStep("mutates a picked file without a manifest, and shows information", async () => {
    await ui.page.locator(".welcome-view").getByRole("button", { name: "Mutate a File" }).click();
    await ui.selectQuickPickItem("checkout/lib/fee.dart");
    await ui.expectStatus("3 survivors", "Mutants");
    await ui.expectMarkerCount("info", 3);
    await ui.expectMarkerCount("error", 0);
    await ui.locateLens("30/33 mutants killed").waitFor();
    await ui.page.locator(".result-summary", { hasText: "30/33" }).waitFor();
    assert.equal(await ui.editor.locator(".testing-run-glyph").count(), 0);
    await ui.moveCursor(11, 30);
    await ui.runCommand("Show or Focus Hover");
    await ui.page.locator(".monaco-hover", { hasText: "subtotal > freeShippingFrom" }).waitFor();
  });

  defineStep("mutates the changed lines and the package", async () => {
    await ui.runCommand("Dart Gates: Mutate Changed Lines");
    await ui.dismissToast("2 survivors on the lines changed since main");
    await ui.runCommand("Dart Gates: Mutate Package");
    await ui.locateToast("5 survivors in 3 files").waitFor();
    await ui.expectStatus("5 survivors", "Mutants");
  });

  defineStep("asks for the descriptions of a new gate, and rejects an empty one", async () => {
    await ui.runCommand("Dart Gates: Clear Results Outside Gates");
    await ui.expectStatus("not run", "Mutants");
    await ui.page
      .locator(".activitybar .badge-content", { hasText: "5" })
      .waitFor({ state: "hidden" });
    await ui.runCommand("Notifications: Clear All Notifications");
    await ui.locateLens("Make this file a gate").click();
    await ui.submitInput("What a customer pays", "The shipping fee");
    await ui.submitInput("Every order is", " ");
    await ui.page.locator(".quick-input-message", { hasText: "must not be empty" }).waitFor();
  });

  defineStep("creates the manifest with that gate", async () => {
    await ui.submitInput("Every order is", "Wrong charges");
    await ui.dismissToast("added the gate");
    await ui.editor
      .locator(".codelens-decoration", { hasText: "Gate: The shipping fee" })
      .waitFor();
    assert.equal(fixture.runBatch("check"), 0);
    fixture.writeManifest("billing", "lib/due_date.dart");
    await ui.expectStatus("2 to run");
  });

  defineStep("associates the JSON schema with the manifest", async () => {
    await ui.openFile(MANIFEST);
    await waitUntil(async () => {
      await ui.page.mouse.move(0, 0);
      await ui.editor.getByText('"gates"').hover();
      const { description } = readSchemaProperty("gates");
      await ui.page
        .locator(".monaco-hover", { hasText: description.slice(0, 30) })
        .waitFor({ timeout: 3000 });
    });
  });

  defineStep("runs all gates from the status bar, and shows the survivors", async () => {
    await ui.openFile(GATE);
    await ui.statusItem.click();
    await ui.selectQuickPickItem("Run All");
    await ui.expectStatus("3 survivors");
    await ui.expectMarkerCount("error", 3);
    assert.equal(fixture.runBatch("mutation-result"), 1);
  });

  defineStep("lists the packages, gates and mutants in the Testing view", async () => {
    await ui.expectTestState("billing", "Passed");
    await ui.expectTestState("checkout", "Failed");
    await ui.expandTestRow("checkout");
    await ui.expandTestRow("lib/fee.dart");
    await ui.expectTestState("line 11, survived", "Failed");
    await ui.expectTestState("line 3, killed", "Passed");
    await ui.page.locator(".result-summary .codicon-testing-failed-icon").waitFor();
  });

  defineStep(
    "counts timeouts alike in the lens and the Testing view, and names a removal",
    async () => {
      const original = fixture.readFile(REPORT);
      fixture.writeFile(
        REPORT,
        original
          .replace('"Killed"', '"Timeout"')
          .replace('"Killed"', '"Timeout"')
          .replace(`"replacement":"''"`, '"replacement":""'),
      );
      await ui.locateLens("28/33 mutants killed, 2 timed out").waitFor();
      await ui.locateTestRow(/lib\/fee\.dart.*28\/33 killed, 2 timed out/).waitFor();
      await ui.locateTestRow("→ (removed)").waitFor();
      const totals = /(\d+)\/(\d+)/.exec(await ui.page.locator(".result-summary").innerText());
      assert.equal(Number(totals?.[2]) - Number(totals?.[1]), 33 - 28);
      await ui.saveScreenshot("timeouts");
      fixture.writeFile(REPORT, original);
      await ui.expectStatus("3 survivors");
    },
  );

  defineStep("ignores runOnSave in workspace settings", async () => {
    await ui.openFile(TEST);
    await ui.moveCursor(12, 7);
    await ui.page.keyboard.insertText("// boundary");
    await ui.page.keyboard.press("Control+s");
    await ui.statusItem.click();
    await ui.page.getByText("Turn Run on Save On").waitFor();
    await ui.page.keyboard.press("Escape");
    await ui.locateTestRow(/lib\/fee\.dart.*out of date/).waitFor();
  });

  defineStep("clears two survivors when a stronger test is saved", async () => {
    await ui.runCommand("Dart Gates: Toggle Run on Save");
    await ui.dismissToast("run on save is on");
    await waitUntil(() => {
      assert.match(fixture.readFile("code-server/data/User/settings.json"), /runOnSave/);
    });
    await ui.openFile(TEST);
    await ui.moveCursor(12, 7);
    await ui.page.keyboard.insertText(BOUNDARY_ASSERTION);
    await ui.page.keyboard.press("Control+s");
    await ui.expectStatus("1 survivor");
    await ui.openFile(GATE);
    await ui.expectMarkerCount("error", 1);
    await ui.locateTestRow(/lib\/fee\.dart.*1 survivor$/).waitFor();
  });

  defineStep("retests a mutant from the Testing view", async () => {
    await ui.clickInTestRow("line 9, survived", "Run Test");
    await ui.page.locator(".test-output-peek-tree", { hasText: "A parcel must" }).waitFor();
    await ui.page.locator(".part.panel", { hasText: "lib/fee.dart:" }).waitFor();
    // The totals of this run: the gate, with the mutant surviving again.
    await ui.page.locator(".result-summary", { hasText: "32/33" }).waitFor();
    await ui.runCommand("View: Toggle Panel Visibility");
  });

  defineStep(
    "shows an added failing test, which the lens saves and reports as errored",
    async () => {
      await ui.openFile(GATE);
      await ui.moveCursor(9, 30);
      await ui.applyQuickFix("Add a failing test");
      await ui.page.locator(".tab.active", { hasText: "fee_test.dart" }).waitFor();
      await ui.editor.getByText("kills StringLiteral").waitFor();
      await ui.openFile(GATE);
      await ui.locateLens("Run mutants").click();
      await ui.locateLens('errored: the test "kills StringLiteral').waitFor();
      await ui.expectTestState(/lib\/fee\.dart.*kills StringLiteral/, "Errored");
      await ui
        .locateToast(/kills StringLiteral.*fails/)
        .getByRole("button", { name: "Show Log" })
        .click();
      await ui.page.locator(".part.panel", { hasText: "Some tests failed" }).waitFor();
    },
  );

  defineStep("resolves dart.sdkPath against the workspace file, and accepts /bin", async () => {
    fixture.replaceText(TEST, "fail('Check a result that this change would alter.');", "");
    fixture.replaceText(
      "shop.code-workspace",
      '"settings":{',
      '"settings":{"dart.sdkPath":"sdk/bin",',
    );
    await waitUntil(async () => {
      await ui.clickInTestRow("lib/fee.dart", "Run Test");
      await ui.locateToast(fixture.resolvePath("sdk")).waitFor({ timeout: 3000 });
    });
    await ui.expectTestState("lib/fee.dart", "Errored");
    await ui.runCommand("Notifications: Clear All Notifications");
    await ui.runCommand("View: Toggle Panel Visibility");
    symlinkSync(path.join(findOnPath("dart"), "../.."), fixture.resolvePath("sdk"));
    await ui.openFile(GATE);
    await ui.runCommand("Dart Gates: Mutate This Gate");
    await ui.expectStatus("1 survivor");
    await ui.expectTestState("lib/fee.dart", "Failed");
  });

  defineStep("changes nothing when the reason is empty or its prompt is cancelled", async () => {
    await ui.moveCursor(9, 30);
    await ui.applyQuickFix("equivalentMutants");
    await ui.submitInput("Why can no test", "");
    await ui.page.locator(".quick-input-message", { hasText: "must not be empty" }).waitFor();
    await ui.page.keyboard.press("Escape");
    await ui.openFile(MANIFEST);
    assert.doesNotMatch(await ui.editor.innerText(), /equivalentMutants/);
    await ui.openFile(GATE);
    await ui.expectMarkerCount("error", 1);
  });

  defineStep("allows the last survivor with a reason, and mutation-result passes", async () => {
    const reason = 'The "wording" is no $(promise) \\ to é';
    await ui.applyQuickFix("equivalentMutants");
    await ui.submitInput("Why can no test", reason);
    await ui.dismissToast("allowed the mutant");
    await waitUntil(() => {
      assert.ok(fixture.readFile(MANIFEST).includes(JSON.stringify(reason)));
    });
    await ui.expectMarkerCount("error", 0);
    await ui.expectTestState("lib/fee.dart", "Passed");
    await ui.expectStatus("coverage out of date");
    await ui.locateTestRow(/lib\/fee\.dart.*1 allowed$/).waitFor();
    await ui.editor
      .locator(".testing-run-glyph.codicon-testing-failed-icon")
      .waitFor({ state: "detached" });
    assert.equal(fixture.runBatch("mutation-result"), 0);
  });

  defineStep("populates the coverage view", async () => {
    await ui.runCommand("Test: Run All Tests with Coverage");
    for (const file of ["fee.dart", "due_date.dart"]) {
      await ui.locateCoverageRow(file).filter({ hasText: "100" }).waitFor();
    }
    await ui.expectStatus("2 passing");
  });

  defineStep("mutates a file that is no gate with Mutate This Gate", async () => {
    await ui.openFile("checkout/lib/freight.dart");
    await ui.runCommand("Dart Gates: Mutate This Gate");
    await ui.locateLens("mutants killed").waitFor();
    await ui.expectStatus("2 passing");
    assert.equal(await ui.page.locator(".notification-toast").count(), 0);
    await ui.runCommand("Dart Gates: Clear Results Outside Gates");
    await ui.dismissToast("cleared");
  });

  defineStep("cancels a run from the status bar, and keeps the earlier results", async () => {
    await ui.openFile(GATE);
    fixture.replaceText(TEST, "void main() {", `void main() { ${HANGING_TEST}`);
    await ui.runCommand("Dart Gates: Mutate This Gate");
    await ui.expectStatus("running");
    await ui.statusItem.click();
    await ui.selectQuickPickItem("Cancel Run");
    await ui.dismissToast("cancelled 1 run");
    await ui.expectStatus("out of date");
  });

  defineStep("restarts a server that crashes during a run", async () => {
    await ui.runCommand("Dart Gates: Mutate This Gate");
    await ui.expectStatus("running");
    killProcess(fixture.root, "dart-gates --stdio");
    await ui.locateToast("the server has crashed").waitFor();
    fixture.replaceText(TEST, ` ${HANGING_TEST}`, "");
    await ui.expectStatus("2 passing");
    await ui.locateLens("out of date").waitFor({ state: "hidden" });
    await ui.expectTestState("checkout", "Passed");
    assert.equal(await ui.page.locator(".notification-toast").count(), 1);
    await waitUntil(() => {
      assert.deepEqual(findProcesses(fixture.resolvePath("checkout")), []);
    });
  });

  defineStep("keeps the coverage view open after its own save and a new gap", async () => {
    await ui.dismissToast("the server has crashed");
    await ui.moveCursor(2, 1);
    await ui.page.keyboard.insertText("bool isUnused() => true;");
    await ui.clickInTestRow("checkout", "Run Test with Coverage");
    const row = ui.locateCoverageRow("fee.dart").filter({ hasNotText: "100" });
    await row.waitFor();
    // The Testing view processes this edit after all that the run has caused.
    await ui.openFile(GATE);
    await ui.moveCursor(2, 1);
    await ui.page.keyboard.insertText(" ");
    await ui.expandTestRow("checkout");
    await ui.locateTestRow(/lib\/fee\.dart.*out of date/).waitFor();
    assert.ok(await row.isVisible());
  });

  defineStep("says that Run All has stopped before mutation, despite its own save", async () => {
    await ui.runCommand("Dart Gates: Run All");
    await ui.locateToast(/mutation was not run: \d violations? in coverage/).waitFor();
  });

  defineStep("rejects a relative dartGates.serverPath, and uses an absolute one", async () => {
    const settingsFile = "code-server/data/Machine/settings.json";
    fixture.writeFile(settingsFile, JSON.stringify({ "dartGates.serverPath": "./dart-gates" }));
    await ui.page.locator(".notification-toast", { hasText: "Dart Gates cannot start" }).waitFor();
    await ui.statusItem.waitFor({ state: "detached" });

    const binaryCopy = fixture.resolvePath("other/dart-gates");
    cpSync("dist/dart-gates", binaryCopy);
    fixture.writeFile(settingsFile, JSON.stringify({ "dartGates.serverPath": binaryCopy }));
    await ui.statusItem.waitFor();
    await waitUntil(() => {
      assert.deepEqual(findServerProcesses(), [`${binaryCopy} --stdio`]);
    });
  });
});

function readSchemaProperty(key: "gates"): { description: string } {
  const schema = readFileSync("dist/test-gates.schema.json", "utf8");
  return (JSON.parse(schema) as { properties: Record<typeof key, { description: string }> })
    .properties[key];
}
