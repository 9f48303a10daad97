// Page object for the VS Code window in headless Chromium.

import assert from "node:assert/strict";
import path from "node:path";
import { chromium, type Browser, type Locator, type Page } from "playwright-core";
import { waitUntil, findOnPath, TIMEOUT_MS } from "./processes.ts";

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: findOnPath("chromium"),
    // Chromium does not start as root with its sandbox.
    chromiumSandbox: process.getuid?.() !== 0,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

export class Workbench {
  readonly page: Page;
  private readonly root: string;

  private constructor(page: Page, root: string) {
    this.page = page;
    this.root = root;
  }

  static async open(browser: Browser, address: string, workspace: string): Promise<Workbench> {
    const page = await browser.newPage({ viewport: { width: 1280, height: 680 } });
    page.setDefaultTimeout(TIMEOUT_MS);
    await page.route(
      ({ hostname }) => hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    await page.goto(`${address}?workspace=${encodeURIComponent(workspace)}`);
    await page.locator(".explorer-folders-view .monaco-list-row").first().waitFor();
    return new Workbench(page, path.dirname(workspace));
  }

  get statusItem(): Locator {
    return this.page
      .locator(".statusbar-item", { hasText: /Gates:|Mutants:/ })
      .and(this.page.locator('[id$=".status"]'));
  }

  get editor(): Locator {
    return this.page.locator(".editor-instance .monaco-editor").first();
  }

  async expectStatus(state: string, subject = "Gates"): Promise<void> {
    await waitUntil(async () => {
      const texts = await this.statusItem.allInnerTexts();
      assert.equal(texts.join().trim(), `${subject}: ${state}`);
    });
  }

  async expectMarkerCount(severity: "error" | "info", count: number): Promise<void> {
    await waitUntil(async () => {
      assert.equal(await this.editor.locator(`.squiggly-${severity}`).count(), count);
    });
  }

  locateLens(title: string): Locator {
    return this.editor.locator(".codelens-decoration a", { hasText: title }).first();
  }

  locateToast(text: string | RegExp): Locator {
    return this.page.locator(".notification-toast", { hasText: text }).first();
  }

  /** Waits for the notification with `text`, and closes it. */
  async dismissToast(text: string | RegExp): Promise<void> {
    await this.locateToast(text).hover();
    await this.locateToast(text).getByRole("button", { name: "Clear Notification" }).click();
  }

  async submitInput(placeholder: string, text: string): Promise<void> {
    await this.page.getByPlaceholder(placeholder).fill(text);
    await this.page.keyboard.press("Enter");
  }

  async runCommand(title: string): Promise<void> {
    await this.runQuickOpen(`>${title}`, title);
  }

  async openFile(file: string): Promise<void> {
    const name = path.basename(file);
    await this.runQuickOpen(path.join(this.root, file), name);
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
    await this.editor.and(this.page.locator(`.focused[data-uri$="${file}"]`)).waitFor();
  }

  async moveCursor(line: number, column: number): Promise<void> {
    await this.runQuickOpen(`:${line}:${column}`, `line ${line}`);
    await this.page.locator(".statusbar-item", { hasText: `Ln ${line}, Col ${column}` }).waitFor();
  }

  async selectQuickPickItem(label: string): Promise<void> {
    await this.page
      .locator(".quick-input-list .monaco-list-row", { hasText: label })
      .first()
      .click();
  }

  async applyQuickFix(title: string): Promise<void> {
    const row = this.page.locator(".action-widget .monaco-list-row", { hasText: title });
    // The menu closes when new diagnostics arrive.
    await waitUntil(async () => {
      await this.page.keyboard.press("Control+.");
      const box = await row.boundingBox({ timeout: 3000 });
      assert.ok(box);
      // An overlay intercepts clicks until the pointer has moved.
      await this.page.mouse.move(box.x + 40, box.y + 10, { steps: 2 });
      await this.page.mouse.click(box.x + 42, box.y + 10);
    });
  }

  locateTestRow(text: string | RegExp): Locator {
    return this.page.locator(".test-explorer .monaco-list-row", { hasText: text }).first();
  }

  locateCoverageRow(file: string): Locator {
    const tree = this.page.getByRole("tree", { name: "Test Coverage Explorer" });
    return tree.getByRole("treeitem").filter({ hasText: file });
  }

  async expandTestRow(text: string): Promise<void> {
    if ((await this.locateTestRow(text).getAttribute("aria-expanded")) === "true") return;
    await this.locateTestRow(text).locator(".monaco-tl-twistie").click();
  }

  async clickInTestRow(text: string | RegExp, button: string): Promise<void> {
    await this.locateTestRow(text).hover();
    await this.locateTestRow(text).getByRole("button", { name: button, exact: true }).click();
  }

  async expectTestState(
    text: string | RegExp,
    state: "Passed" | "Failed" | "Errored",
  ): Promise<void> {
    await waitUntil(async () => {
      assert.match(
        (await this.locateTestRow(text).getAttribute("aria-label")) ?? "",
        RegExp(state),
      );
    });
  }

  async saveScreenshot(name: string): Promise<void> {
    await this.page.screenshot({ path: `build/screenshots/${name}.png` });
  }

  /** Retries, because an open list does not refresh when a command is registered. */
  private async runQuickOpen(query: string, label: string): Promise<void> {
    const widget = this.page.locator(".quick-input-widget");
    let timeout = 1500;
    await waitUntil(async () => {
      // On a loaded machine, one attempt may need longer.
      timeout *= 2;
      if (!(await widget.isVisible())) await this.page.keyboard.press("F1");
      await widget.locator("input").fill("", { timeout });
      await widget.locator("input").fill(query, { timeout });
      await widget.locator(".monaco-list-row", { hasText: label }).first().click({ timeout });
    });
  }
}
