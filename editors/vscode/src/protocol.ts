// The dart-gates extensions to the Language Server Protocol.

import {
  NotificationType,
  RequestType,
  type Location,
  type MessageType,
  type Range,
} from "vscode-languageclient/node";

/** The server's commands. The language client registers them with VS Code under these names. */
export const ServerCommand = {
  mutateFile: "dartGates.mutateFile",
  mutateGate: "dartGates.mutateGate",
  mutatePackage: "dartGates.mutatePackage",
  mutateChangedLines: "dartGates.mutateChangedLines",
  retestMutant: "dartGates.retestMutant",
  runCoverage: "dartGates.runCoverage",
  runAll: "dartGates.runAll",
  cancel: "dartGates.cancel",
  allowMutant: "dartGates.allowMutant",
  addGate: "dartGates.addGate",
  addCandidate: "dartGates.addCandidate",
  clearResults: "dartGates.clearResults",
} as const;

export interface RunResult {
  passed: boolean;
  cancelled: boolean;
  /** The run aborted without a result. Any results still reported are from an earlier run. */
  broken: boolean;
  message: string;
  /** The server has sent `message` as a `RunMessage` too. */
  shown?: true;
}

/** The end of a run that the user must be told of, because no diagnostic conveys it. */
export interface RunMessage {
  type: MessageType;
  message: string;
  /** The failing test, or another cause of an aborted run. */
  location: Location | null;
}

export interface Settings {
  runOnSave: boolean;
  idleTests: boolean;
  sdkPath: string | null;
  diffBase: string | null;
  fileLenses: boolean;
}

export interface Status {
  packages: Package[];
}

export interface Package {
  root: string;
  manifest: string | null;
  name: string;
  running: boolean;
  errors: number;
  gates: FileStatus[];
  /** The other files that have mutation results, or whose last run has failed. */
  files: FileStatus[];
}

export interface FileStatus {
  path: string;
  uri: string;
  testUri: string | null;
  decides: string;
  errors: number;
  coverage: CoverageSummary | null;
  mutation: MutationSummary | null;
  /** Why the last mutation run has produced no results. */
  failure: string | null;
  /** `mutation` and `failure` as one line, such as "24/26 killed, 2 survivors". */
  label: string;
}

export interface CoverageSummary {
  lines: number;
  linesHit: number;
  branches: number;
  branchesTaken: number;
  stale: boolean;
}

export interface MutationSummary {
  mutants: number;
  detected: number;
  timeouts: number;
  allowed: number;
  notEvaluable: number;
  ignored: number;
  survivors: number;
  /** Those of `timeouts` that are errors. */
  failedTimeouts: number;
  changedLinesOnly: boolean;
  stale: boolean;
}

/** A file's results, with positions mapped to its current text. */
export interface FileDetails {
  mutants: Mutant[];
  lines: { line: number; hit: boolean }[];
  branches: { line: number; taken: boolean }[];
}

export interface Mutant {
  id: string;
  range: Range;
  mutator: string;
  original: string;
  replacement: string;
  /** As in the mutation-testing-elements schema: Killed, Survived, NoCoverage and so on. */
  status: string;
  allowed: boolean;
  /** As the score counts the mutant. `null` if it is allowed, ignored or not evaluable. */
  killed: boolean | null;
  /** For example ">= → >". */
  change: string;
}

export const statusNotification = new NotificationType<Status>("dartGates/status");
export const runMessageNotification = new NotificationType<RunMessage>("dartGates/runMessage");
export const statusRequest = new RequestType<object, Status, void>("dartGates/status");
export const detailsRequest = new RequestType<{ uri: string }, FileDetails, void>(
  "dartGates/details",
);
