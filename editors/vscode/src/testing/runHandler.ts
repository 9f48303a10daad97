// Handles the run requests of the Testing view.

import * as vscode from "vscode";
import { ServerCommand, type FileStatus, type RunResult } from "../protocol";
import type { Server } from "../server";
import { GateCoverage } from "./coverage";
import type { ResultPublisher } from "./publisher";
import { coverageTag, type FileEntry, type MutantEntry, type TestTree } from "./tree";

type Entry = FileEntry | MutantEntry;

export class RunHandler {
  constructor(
    private readonly server: Server,
    private readonly tree: TestTree,
    private readonly publisher: ResultPublisher,
  ) {}

  async runMutation(request: vscode.TestRunRequest, run: vscode.TestRun): Promise<void> {
    this.publisher.showsCoverage = false;
    for (const entry of this.enqueueEntries(request, run)) {
      run.started(entry.item);
      const [command, ...mutantId] =
        entry.kind === "file"
          ? ([ServerCommand.mutateFile] as const)
          : ([ServerCommand.retestMutant, entry.mutant.id] as const);
      const result = await this.server.executeRunCommand(
        command,
        [entry.file.uri, ...mutantId],
        run.token,
      );
      if (result.cancelled) return;
      appendResult(run, entry.file.path, result);

      this.publisher.invalidateFile(entry.item.uri);
      await this.publisher.fetchResults();
      const current = this.findCurrentFile(entry);
      if (current && isExplainedByStatus(result, current.file)) {
        this.publisher.publishFile(run, current);
      } else {
        run.errored(entry.item, new vscode.TestMessage(result.message));
      }
    }
  }

  async runCoverage(request: vscode.TestRunRequest, run: vscode.TestRun): Promise<void> {
    const entries = this.enqueueEntries(request, run, coverageTag);
    const results = new Map<string, RunResult>();
    for (const { root, name } of entries.map((entry) => entry.package)) {
      if (results.has(root)) continue;
      for (const entry of entries) if (entry.package.root === root) run.started(entry.item);
      const result = await this.server.executeRunCommand(
        ServerCommand.runCoverage,
        [root],
        run.token,
      );
      if (result.cancelled) return;
      appendResult(run, name, result);
      results.set(root, result);
    }
    // This run reports the results of run-on-save too, since a later one would close its coverage.
    await this.server.waitUntilIdle([...results.keys()], run.token);
    await this.publisher.fetchResults();
    this.publisher.publishAllFiles(run);
    for (const entry of entries) {
      const [current, result] = [this.findCurrentFile(entry), results.get(entry.package.root)];
      if (!result?.broken && current?.file.coverage?.stale === false) {
        run.addCoverage(
          new GateCoverage(current.file, await this.server.fetchDetails(current.file)),
        );
        if (current.file.mutation === null) this.publisher.publishFile(run, current);
      } else {
        run.errored(entry.item, new vscode.TestMessage(result?.message ?? ""));
      }
    }
    this.publisher.showsCoverage = true;
  }

  private enqueueEntries(
    request: vscode.TestRunRequest,
    run: vscode.TestRun,
    tag?: vscode.TestTag,
  ): Entry[] {
    const excluded = new Set(this.tree.getEntries(request.exclude ?? []).map(({ item }) => item));
    const entries = this.tree
      .getEntries(request.include)
      .filter(({ item }) => !excluded.has(item) && (!tag || item.tags.includes(tag)));
    for (const { item } of entries) run.enqueued(item);
    return entries;
  }

  private findCurrentFile({ file }: Entry): FileEntry | undefined {
    return this.tree.getFiles().find((entry) => entry.file.uri === file.uri);
  }
}

/** A failed run must not be represented by passing or stale results. */
function isExplainedByStatus({ passed, broken }: RunResult, file: FileStatus): boolean {
  if (broken) return file.failure !== null;
  const { errors, mutation } = file;
  return passed || (mutation?.stale === false && errors + mutation.survivors > 0);
}

function appendResult(run: vscode.TestRun, label: string, { message }: RunResult): void {
  run.appendOutput(`${label}: ${message}\n`.replace(/\r?\n/g, "\r\n"));
}
