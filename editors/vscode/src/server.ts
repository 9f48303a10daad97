// Owns the language client. One server serves all workspace folders.

import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { findBinary } from "./binary";
import { executeCommand, saveInputs } from "./commands";
import { showLogAction, showRunMessage, showWarning } from "./messages";
import { provideCodeActions } from "./prompts";
import {
  detailsRequest,
  runMessageNotification,
  statusNotification,
  statusRequest,
} from "./protocol";
import type { FileDetails, FileStatus, Package, RunResult, Status } from "./protocol";
import { getServerSettings } from "./settings";

export class Server {
  readonly log = vscode.window.createOutputChannel("Dart Gates", { log: true });
  private readonly statusChanged = new vscode.EventEmitter<Status>();
  readonly onStatus = this.statusChanged.event;
  /** As of the last status notification. */
  packages: Package[] = [];
  private client: lsp.LanguageClient | undefined;
  private restartQueue = Promise.resolve();

  constructor(private readonly extensionPath: string) {}

  /** Restarts are serialized, because two running clients would register the same commands. */
  restart(): Promise<void> {
    this.restartQueue = this.restartQueue
      .then(() => this.stop())
      .then(() => this.start())
      .catch((error: unknown) => void this.reportStartFailure(error));
    return this.restartQueue;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => {
      this.log.warn(`The server did not stop cleanly: ${String(error)}`);
    });
  }

  async sendSettings(): Promise<void> {
    if (!this.client?.isRunning()) return;
    await this.client.sendNotification(lsp.DidChangeConfigurationNotification.type, {
      settings: { dartGates: getServerSettings() },
    });
  }

  async fetchStatus(): Promise<Status> {
    return this.getRunningClient().sendRequest(statusRequest, {});
  }

  async fetchDetails(file: FileStatus): Promise<FileDetails> {
    return this.getRunningClient().sendRequest(detailsRequest, { uri: file.uri });
  }

  /** Resolves when the run has ended, or when the server has rejected `command`. */
  async executeRunCommand(
    command: string,
    args: string[],
    token: vscode.CancellationToken,
  ): Promise<RunResult> {
    const params = { command, arguments: args };
    try {
      await saveInputs();
      const method = lsp.ExecuteCommandRequest.method;
      return await this.getRunningClient().sendRequest<RunResult>(method, params, token);
    } catch (error) {
      const cancelled = token.isCancellationRequested;
      return { passed: false, cancelled, broken: !cancelled, message: getErrorMessage(error) };
    }
  }

  /** Resolves when no package at `roots` has a run in progress, or when `token` is cancelled. */
  async waitUntilIdle(roots: string[], token: vscode.CancellationToken): Promise<void> {
    const subscriptions: vscode.Disposable[] = [];
    await new Promise<void>((resolve) => {
      const checkIdle = () => {
        if (
          token.isCancellationRequested ||
          !this.packages.some(({ root, running }) => running && roots.includes(root))
        )
          resolve();
      };
      subscriptions.push(this.onStatus(checkIdle), token.onCancellationRequested(checkIdle));
      checkIdle();
    });
    for (const subscription of subscriptions) subscription.dispose();
  }

  /** Replaces the language client's request, which would show an error with its JSON-RPC code. */
  private async handleCommand(command: string, givenArguments: unknown[]): Promise<unknown> {
    const sendCommand = (args: unknown[]): Promise<unknown> =>
      this.getRunningClient().sendRequest(lsp.ExecuteCommandRequest.type, {
        command,
        arguments: args,
      });
    try {
      return await executeCommand(command, givenArguments, this.packages, sendCommand);
    } catch (error) {
      const isCrash =
        error instanceof lsp.ResponseError && error.code === lsp.ErrorCodes.PendingResponseRejected;
      if (!isCrash) showWarning(getErrorMessage(error));
      return undefined;
    }
  }

  private updateStatus(status: Status): void {
    this.packages = status.packages;
    this.statusChanged.fire(status);
  }

  private getRunningClient(): lsp.LanguageClient {
    if (!this.client?.isRunning()) throw new Error("The dart-gates server is not running.");
    return this.client;
  }

  private async start(): Promise<void> {
    const client: lsp.LanguageClient = new lsp.LanguageClient(
      "dartGates",
      "Dart Gates",
      { command: findBinary(this.extensionPath), args: ["--stdio"] },
      {
        documentSelector: [
          { scheme: "file", language: "dart" },
          { scheme: "file", pattern: "**/test-gates.json" },
        ],
        initializationOptions: () => ({
          ...getServerSettings(),
          statusNotifications: true,
          runNotifications: true,
        }),
        middleware: {
          provideCodeActions,
          executeCommand: (command, args) => this.handleCommand(command, args),
        },
        errorHandler: {
          // A write to a crashed server must neither show a second message nor prevent the restart.
          error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
          closed: async () => reportCrash(await defaultHandler.closed()),
        },
        diagnosticCollectionName: "dart-gates",
        outputChannel: this.log,
      },
    );
    const defaultHandler: lsp.ErrorHandler = client.createDefaultErrorHandler();
    client.onNotification(runMessageNotification, showRunMessage);
    client.onNotification(statusNotification, (status) => {
      this.updateStatus(status);
    });
    client.onDidChangeState(({ newState }) => {
      if (newState === lsp.State.Stopped) this.updateStatus({ packages: [] });
    });
    this.client = client;
    await client.start();
  }

  private async reportStartFailure(error: unknown): Promise<void> {
    const message = `Dart Gates cannot start. ${getErrorMessage(error)}`;
    this.log.error(message);
    if (await vscode.window.showErrorMessage(message, "Open Setting")) {
      await vscode.commands.executeCommand("workbench.action.openSettings", "dartGates.serverPath");
    }
  }
}

function reportCrash(result: lsp.CloseHandlerResult): lsp.CloseHandlerResult {
  if (result.action === lsp.CloseAction.Restart) {
    showWarning("the server has crashed and is restarting. Any run in progress is lost.");
  } else {
    showWarning("the server has crashed repeatedly, and stays stopped.", {
      "Restart Server": () => vscode.commands.executeCommand("dartGates.restart"),
      ...showLogAction,
    });
  }
  return { ...result, handled: true };
}

function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
