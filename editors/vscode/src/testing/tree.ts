// The items of the Testing view: packages, their gates and other mutated files, and their mutants.

import * as vscode from "vscode";
import type { FileStatus, Mutant, Package } from "../protocol";
import { escapeIcons } from "../format";
import { formatMutantStatus } from "./testState";

export type ItemData =
  | { kind: "package"; package: Package }
  | { kind: "file"; package: Package; file: FileStatus }
  | { kind: "mutant"; package: Package; file: FileStatus; mutant: Mutant };

type Entry<Kind> = Extract<ItemData, { kind: Kind }> & { item: vscode.TestItem };
export type FileEntry = Entry<"file">;
export type MutantEntry = Entry<"mutant">;

/** Coverage is measured only for gates and their packages. */
export const coverageTag = new vscode.TestTag("coverageTag");

export class TestTree {
  private readonly itemData = new WeakMap<vscode.TestItem, ItemData>();

  constructor(private readonly controller: vscode.TestController) {}

  /** Omits a package with nothing to list, so that the view can show its welcome content. */
  setPackages(packages: Package[]): void {
    const { items } = this.controller;
    const listedPackages = packages.filter(({ manifest, files }) => manifest ?? files.length > 0);
    const packageItems = listedPackages.map((packageStatus) => {
      const item = this.getOrCreateItem(
        items,
        packageStatus.root,
        packageStatus.name,
        packageStatus.manifest ?? `${packageStatus.root}/pubspec.yaml`,
      );
      this.itemData.set(item, { kind: "package", package: packageStatus });
      item.tags = packageStatus.gates.length > 0 ? [coverageTag] : [];
      item.children.replace(
        [...packageStatus.gates, ...packageStatus.files].map((file) =>
          this.upsertFileItem(item, packageStatus, file),
        ),
      );
      return item;
    });
    items.replace(packageItems);
  }

  setMutants(entry: FileEntry, mutants: Mutant[]): void {
    entry.item.children.replace(mutants.map((mutant) => this.upsertMutantItem(entry, mutant)));
  }

  /** Returns the file and mutant entries of `items`, expanding packages. Default: all files. */
  getEntries(items: readonly vscode.TestItem[] = listItems(this.controller.items)) {
    return items.flatMap((item): (FileEntry | MutantEntry)[] => {
      const data = this.itemData.get(item);
      if (data === undefined) return [];
      if (data.kind === "package") return this.getEntries(listItems(item.children));
      return [{ ...data, item }];
    });
  }

  getFiles(): FileEntry[] {
    return this.getEntries().filter((entry) => entry.kind === "file");
  }

  getMutants({ item }: FileEntry): MutantEntry[] {
    return this.getEntries(listItems(item.children)).filter((entry) => entry.kind === "mutant");
  }

  private upsertFileItem(
    parent: vscode.TestItem,
    packageStatus: Package,
    file: FileStatus,
  ): vscode.TestItem {
    const item = this.getOrCreateItem(parent.children, file.uri, file.path, file.uri);
    this.itemData.set(item, { kind: "file", package: packageStatus, file });
    const isGate = packageStatus.gates.includes(file);
    item.tags = isGate ? [coverageTag] : [];
    item.sortText = `${isGate ? 0 : 1} ${file.path}`;
    item.description = escapeIcons(file.label);
    return item;
  }

  private upsertMutantItem(parent: FileEntry, mutant: Mutant): vscode.TestItem {
    const { start, end } = mutant.range;
    const failed = mutant.killed === false;
    const item = this.getOrCreateItem(
      parent.item.children,
      mutant.id,
      mutant.change,
      parent.file.uri,
    );
    this.itemData.set(item, { kind: "mutant", package: parent.package, file: parent.file, mutant });
    item.description = `line ${start.line + 1}, ${formatMutantStatus(mutant)}, ${mutant.mutator}`;
    item.sortText = [failed ? 0 : 1, start.line, start.character].map(padSortKey).join();
    // A range adds a gutter button that obstructs breakpoints, and that looks like an error. So
    // only the failed mutants of gates get one.
    // VS Code cannot unset `range`, so once set it must be kept up to date.
    if ((failed && parent.package.gates.includes(parent.file)) || item.range) {
      item.range = new vscode.Range(start.line, start.character, end.line, end.character);
    }
    return item;
  }

  /** Reusing an existing item preserves the user's selection. */
  private getOrCreateItem(
    siblings: vscode.TestItemCollection,
    id: string,
    label: string,
    uri: string,
  ) {
    const item = siblings.get(id) ?? this.controller.createTestItem(id, "", vscode.Uri.parse(uri));
    item.label = escapeIcons(label);
    return item;
  }
}

function listItems(items: vscode.TestItemCollection): vscode.TestItem[] {
  return Array.from(items, ([, item]) => item);
}

function padSortKey(value: number): string {
  return String(value).padStart(7, "0");
}
