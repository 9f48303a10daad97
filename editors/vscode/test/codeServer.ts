// code-server on the loopback interface, with the packaged extension and an isolated profile.

import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { readdirSync } from "node:fs";
import path from "node:path";
import type { Fixture } from "./fixture.ts";
import { waitUntil, findOnPath } from "./processes.ts";

const userSettings = {
  "chat.disableAIFeatures": true,
  "editor.autoClosingBrackets": "never",
  "editor.hover.above": false,
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "remote.autoForwardPorts": false,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.editor.enablePreview": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

export class CodeServer {
  private readonly fixture: Fixture;
  private readonly process: ChildProcess;
  private output = "";

  constructor(fixture: Fixture) {
    this.fixture = fixture;
    fixture.writeFile("code-server/data/User/settings.json", JSON.stringify(userSettings));
    const directoryFlags = [
      ...["--user-data-dir", fixture.resolvePath("code-server/data")],
      ...["--extensions-dir", fixture.resolvePath("code-server/extensions")],
    ];
    const launcher = findOnPath("code-server");
    const env = {
      // Inherited from a terminal in VS Code, these would connect code-server to that window.
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^VSCODE_/.test(name))),
      // conda-forge's launcher resolves `node` on PATH, and needs the version in its own directory.
      PATH: [path.dirname(launcher), process.env.PATH].join(path.delimiter),
      // A server that is killed cannot remove its temporary files.
      TMPDIR: fixture.root,
      XDG_CONFIG_HOME: fixture.resolvePath("code-server/config"),
      XDG_DATA_HOME: fixture.resolvePath("code-server/share"),
      EXTENSIONS_GALLERY: "{}",
      // Otherwise a login shell supplies the environment, and its PATH may lack dart.
      VSCODE_CLI: "1",
    };
    const vsix = path.resolve("build/test.vsix");
    execFileSync(launcher, [...directoryFlags, "--install-extension", vsix], { env });

    const networkFlags = ["--bind-addr", "127.0.0.1:0", "--auth", "none"];
    const offlineFlags = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    // In a process group of its own, because the launcher does not forward signals to its children.
    this.process = spawn(launcher, [...directoryFlags, ...networkFlags, ...offlineFlags], {
      env,
      detached: true,
    });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.on("data", (chunk: Buffer) => (this.output += chunk.toString()));
    }
    process.once("exit", this.stop);
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(130));
  }

  async waitForAddress(): Promise<string> {
    const parseAddress = () => /listening on (http:\S+)/.exec(this.output)?.[1] ?? "";
    await waitUntil(() => {
      if (!parseAddress())
        throw new Error(`code-server is not listening; its output: ${this.output}`);
    });
    return parseAddress();
  }

  readLog(fileName: string): string {
    const logDirectory = "code-server/data/logs";
    return readdirSync(this.fixture.resolvePath(logDirectory), {
      recursive: true,
      encoding: "utf8",
    })
      .filter((file) => file.endsWith(fileName))
      .map((file) => this.fixture.readFile(path.join(logDirectory, file)))
      .join("");
  }

  readonly stop = (): void => {
    const { pid, exitCode, signalCode } = this.process;
    process.off("exit", this.stop);
    if (pid !== undefined && exitCode === null && signalCode === null)
      process.kill(-pid, "SIGKILL");
  };
}
