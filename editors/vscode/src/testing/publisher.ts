// Publishes the server's results to the Testing view, including runs started outside the view.

import * as vscode from "vscode";
import type { Server } from "../server";
import type { FileEntry, TestTree } from "./tree";
import { reportFile, reportMutant } from "./testState";

export class ResultPublisher {
  /**
   * Whether the last `TestRun` has coverage. VS Code closes the coverage view at the end of the next
   * one, so only a new mutation result then justifies that.
   */
  showsCoverage = false;
  private publishedFileCount = 0;
  /** By file item: the serialized `FileStatus` at the time its mutants were fetched. */
  private readonly fetchedStatuses = new WeakMap<vscode.TestItem, string>();
  /** By file item: the last published value of `serializeResults`. */
  private readonly publishedResults = new WeakMap<vscode.TestItem, SerializedResults>();

  constructor(
    private readonly server: Server,
    private readonly controller: vscode.TestController,
    private readonly tree: TestTree,
  ) {}

  /** Makes `fetchResults` request the mutants of `uri` again, even if the counts are unchanged. */
  invalidateFile(uri: vscode.Uri | undefined): void {
    for (const { item } of this.tree.getFiles()) {
      if (item.uri?.fsPath === uri?.fsPath) this.fetchedStatuses.delete(item);
    }
  }

  async fetchResults(): Promise<void> {
    this.tree.setPackages((await this.server.fetchStatus()).packages);
    for (const entry of this.tree.getFiles()) {
      const status = JSON.stringify(entry.file);
      if (this.fetchedStatuses.get(entry.item) === status) continue;
      this.tree.setMutants(entry, (await this.server.fetchDetails(entry.file)).mutants);
      this.fetchedStatuses.set(entry.item, status);
    }
  }

  publishFile(run: vscode.TestRun, entry: FileEntry): void {
    const { item, file } = entry;
    // The mutants of an errored file have only the results of an earlier run.
    const mutants = file.failure === null ? this.tree.getMutants(entry) : [];
    for (const { item, mutant } of mutants) reportMutant(run, item, mutant);
    // A file inherits the state of its mutants. With one of its own, it would count as a mutant.
    const counted = mutants.filter(({ mutant }) => mutant.killed !== null);
    const failureCount = counted.filter(({ mutant }) => !mutant.killed).length;
    if (counted.length === 0 || file.errors > failureCount) reportFile(run, item, file);
    this.publishedResults.set(item, this.serializeResults(entry));
  }

  /** Includes all files with results, because the view shows the totals of the last run only. */
  publishAllFiles(run: vscode.TestRun): void {
    const entries = this.listFilesWithResults();
    for (const entry of entries) this.publishFile(run, entry);
    this.publishedFileCount = entries.length;
  }

  /** VS Code accepts results only within a `TestRun`, so this creates one that preserves focus. */
  publishChanges(): void {
    const entries = this.listFilesWithResults();
    const idleEntries = entries.filter((entry) => !entry.package.running);
    const key = this.showsCoverage ? "lastRun" : "states";
    const hasChanged = (entry: FileEntry) =>
      this.publishedResults.get(entry.item)?.[key] !== this.serializeResults(entry)[key];
    // The view's badge counts the failures of the last run, also those of removed items.
    if (idleEntries.some(hasChanged) || entries.length < this.publishedFileCount) {
      const items = entries.map(({ item }) => item);
      const request = new vscode.TestRunRequest(items, undefined, undefined, false, true);
      const run = this.controller.createTestRun(request, "Mutants", false);
      this.publishAllFiles(run);
      this.showsCoverage = false;
      run.end();
    }
    const staleItems = idleEntries
      .filter(({ file }) => file.mutation?.stale)
      .map(({ item }) => item);
    if (staleItems.length > 0) this.controller.invalidateTestResults(staleItems);
  }

  private listFilesWithResults(): FileEntry[] {
    return this.tree
      .getFiles()
      .filter(
        ({ item, file: { mutation, errors, failure } }) =>
          this.publishedResults.has(item) || mutation !== null || errors > 0 || failure !== null,
      );
  }

  private serializeResults(entry: FileEntry): SerializedResults {
    const { errors, mutation, failure } = entry.file;
    const mutants = this.tree.getMutants(entry).map(({ mutant }) => [mutant.id, mutant.killed]);
    return {
      lastRun: JSON.stringify([failure, { ...mutation, stale: undefined }]),
      states: JSON.stringify([failure, errors, mutation?.stale, mutants]),
    };
  }
}

interface SerializedResults {
  /** Unlike `states`, it does not change while the user edits code. */
  lastRun: string;
  states: string;
}
