// Registers files and mutants with the Testing view, and serializes its updates.

import * as vscode from "vscode";
import type { Server } from "../server";
import { GateCoverage } from "./coverage";
import { ResultPublisher } from "./publisher";
import { RunHandler } from "./runHandler";
import { coverageTag, TestTree } from "./tree";

const DEBOUNCE_MS = 200;

export class TestingView implements vscode.Disposable {
  private controller: vscode.TestController | undefined;
  private publisher: ResultPublisher | undefined;
  private readonly subscriptions: vscode.Disposable[];
  private updateTimer: NodeJS.Timeout | undefined;
  private taskQueue = Promise.resolve();

  constructor(private readonly server: Server) {
    this.subscriptions = [
      server.onStatus(({ packages }) => {
        // A controller adds the Testing view, which a workspace without Dart packages does not need.
        // It then outlasts a restart of the server, so that the view does not close.
        if (packages.length === 0) {
          this.controller?.items.replace([]);
          return;
        }
        if (!this.controller) this.createController();
        this.scheduleUpdate();
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.languageId !== "dart") return;
        this.publisher?.invalidateFile(document.uri);
        this.scheduleUpdate();
      }),
    ];
  }

  dispose(): void {
    clearTimeout(this.updateTimer);
    this.controller?.dispose();
    for (const subscription of this.subscriptions) subscription.dispose();
  }

  private createController(): void {
    const controller = vscode.tests.createTestController("dartGates", "Dart Gates");
    const tree = new TestTree(controller);
    const publisher = new ResultPublisher(this.server, controller, tree);
    const runHandler = new RunHandler(this.server, tree, publisher);
    const createCallback =
      (method: "runMutation" | "runCoverage") => async (request: vscode.TestRunRequest) => {
        const run = controller.createTestRun(request, undefined, false);
        await this.enqueueTask(() => runHandler[method](request, run));
        run.end();
      };
    const { Run, Coverage } = vscode.TestRunProfileKind;
    controller.createRunProfile("Mutate", Run, createCallback("runMutation"), true);
    controller.createRunProfile(
      "Cover",
      Coverage,
      createCallback("runCoverage"),
      true,
      coverageTag,
    ).loadDetailedCoverage = (_run, file) =>
      Promise.resolve(file instanceof GateCoverage ? file.statements : []);
    this.controller = controller;
    this.publisher = publisher;
  }

  private scheduleUpdate(): void {
    clearTimeout(this.updateTimer);
    this.updateTimer = setTimeout(() => {
      void this.enqueueTask(async () => {
        await this.publisher?.fetchResults();
        this.publisher?.publishChanges();
      });
    }, DEBOUNCE_MS);
  }

  /** Serializes tasks, so that an older response never overwrites a newer one. */
  private enqueueTask(task: () => Promise<void>): Promise<void> {
    this.taskQueue = this.taskQueue.then(task).catch((error: unknown) => {
      this.server.log.error(`Cannot update the Testing view: ${String(error)}`);
    });
    return this.taskQueue;
  }
}
