// Asks for the texts of a manifest entry. LSP has no text input, so the server leaves them empty.

import * as vscode from "vscode";
import type { Middleware } from "vscode-languageclient/node";
import { ServerCommand } from "./protocol";

interface EntryForm {
  title: string;
  /** The number of the command's arguments that precede those of `fields`. */
  offset: number;
  fields: { key: string; prompt: string; placeHolder: string }[];
  confirmation: string;
}

const decidesField = {
  key: "decides",
  prompt: "What does this file decide?",
  placeHolder: "For example: What a customer pays for shipping",
};

/** By command. */
export const entryForms: Partial<Record<string, EntryForm>> = {
  [ServerCommand.allowMutant]: {
    title: "Allow this mutant",
    offset: 2,
    fields: [
      {
        key: "reason",
        prompt: "The reason is saved in test-gates.json.",
        placeHolder: "Why can no test catch this change?",
      },
    ],
    confirmation: "allowed the mutant in test-gates.json",
  },
  [ServerCommand.addGate]: {
    title: "Make this file a gate",
    offset: 1,
    fields: [
      decidesField,
      {
        key: "impact",
        prompt: "What does a wrong decision cost?",
        placeHolder: "For example: Every order is charged wrongly",
      },
    ],
    confirmation: "added the gate to test-gates.json",
  },
  [ServerCommand.addCandidate]: {
    title: "Make this file a candidate",
    offset: 1,
    fields: [
      decidesField,
      {
        key: "blocker",
        prompt: "What keeps it from being a gate?",
        placeHolder: "For example: It reads storage itself",
      },
    ],
    confirmation: "added the candidate to test-gates.json",
  },
};

/** The language client preserves a code action's `data`, which VS Code's type does not declare. */
type ServerAction = vscode.CodeAction & { data?: Record<string, string[]> | null };

export const provideCodeActions: Middleware["provideCodeActions"] = async (
  document,
  range,
  context,
  token,
  next,
) => {
  const actions = await next(document, range, context, token);
  return actions?.map((action) =>
    action instanceof vscode.CodeAction ? replaceEditWithCommand(action) : action,
  );
};

/** `data` maps the name of the command that replaces the edit to its first arguments. */
function replaceEditWithCommand(action: ServerAction): vscode.CodeAction {
  const [name, commandArguments] = Object.entries(action.data ?? {})[0] ?? [];
  if (name === undefined) return action;
  const replacement = new vscode.CodeAction(`${action.title}…`, action.kind);
  replacement.diagnostics = action.diagnostics;
  const command = `dartGates.${name}`;
  replacement.command = { title: action.title, command, arguments: commandArguments };
  return replacement;
}

/** Appends the fields that `args` lacks. Returns `undefined` if the user cancels. */
export async function promptForFields(
  { title, offset, fields }: EntryForm,
  args: unknown[],
): Promise<unknown[] | undefined> {
  const missingFields = fields.slice(args.length - offset);
  const values: string[] = [];
  for (const [index, { key, prompt, placeHolder }] of missingFields.entries()) {
    const value = await vscode.window.showInputBox({
      title: missingFields.length > 1 ? `${title} (${index + 1}/${missingFields.length})` : title,
      prompt,
      placeHolder,
      ignoreFocusOut: true,
      validateInput: (text) => (text.trim() ? undefined : `"${key}" must not be empty. ${prompt}`),
    });
    if (value === undefined) return undefined;
    values.push(value);
  }
  return [...args, ...values];
}
