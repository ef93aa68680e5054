// The frames of the graph. They are made only when drawn, because a whole inverted tree can be
// many times the size of the profile.

import { names, tree } from "./data.js";
import { isMarked } from "./marks.js";
import { fileOfNode, selfOwnerOf } from "./nodes.js";

/** @typedef {import("./measure.js").Times} Times */
/** @typedef {import("./measure.js").Measures} Measures */
/** @typedef {import("./marks.js").Marks} Marks */

/** @typedef {{measures: Measures, widths: string}} View */

export class Box {
  /** @param {View} view @param {Box | null} parent @param {number} node One that it stands for. */
  constructor(view, parent, node) {
    this.view = view;
    this.parent = parent;
    this.node = node;
    this.name = tree.name[node];
    /**
     * Those besides that node's: functions of one name may be in several.
     * @type {Set<number> | null}
     */
    this.otherFiles = null;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.after = 0;
    this.before = 0;
    this.waiting = 0;
    this.runnable = 0;
    /**
     * Self time, where that has a meaning.
     * @type {number | null}
     */
    this.self = null;
    /** @type {Box[] | null} */
    this.madeChildren = null;
  }

  /** @param {number} node @param {keyof Times} which */
  addTime(node, which) {
    const { after, before, waiting, runnable } = this.view.measures;
    this.after += after[which][node];
    this.before += before[which][node];
    this.waiting += waiting[which][node];
    this.runnable += runnable[which][node];
  }

  get label() {
    return names[this.name];
  }

  /** @param {number} node */
  addFile(node) {
    if (fileOfNode[node] !== fileOfNode[this.node])
      this.otherFiles = (this.otherFiles ?? new Set()).add(fileOfNode[node]);
  }

  /** @param {Marks} marks */
  isMarked(marks) {
    if (isMarked(marks, this.node)) return true;
    return this.otherFiles !== null && [...this.otherFiles].some((file) => marks.files[file]);
  }

  get weight() {
    const { widths } = this.view;
    return (widths === "before" ? 0 : this.after) + (widths === "after" ? 0 : this.before);
  }

  /** The widest first. */
  get children() {
    if (!this.madeChildren) {
      this.madeChildren = this.makeChildren()
        .filter((child) => child.weight > 0)
        .sort((a, b) => b.weight - a.weight);
    }
    return this.madeChildren;
  }

  /** @returns {Box[]} */
  makeChildren() {
    return [];
  }

  /** From the root to this box. */
  get path() {
    const path = [];
    for (let box = /** @type {Box | null} */ (this); box; box = box.parent) path.push(box);
    return path.reverse();
  }

  /** For the URL: a node, and how many names of its stack lead here. */
  get address() {
    return this.parent ? `${this.anchor}_${this.depth}` : "";
  }

  /** A node whose stack has this box's path. */
  get anchor() {
    return this.node;
  }

  /** @param {number[]} stack From the leaf up. @returns {number[]} As this graph has it. */
  orient(stack) {
    return stack.reverse();
  }

  /**
   * Of the root: the box at an address, or as near to it as the filters leave one.
   * @param {string} address
   * @returns {Box}
   */
  find(address) {
    const [anchor, depth, count] = address.split("_").map(Number);
    const stack = [];
    for (let node = anchor; tree.name[node]; node = tree.parent[node]) stack.push(tree.name[node]);
    let box = /** @type {Box} */ (this);
    for (const name of this.orient(stack).slice(0, depth)) {
      const next = box.children.find((child) => child.name === name);
      if (!next) return box;
      box = next;
    }
    if (!box.parent || !(count > 1)) return box;
    const first = box.parent.children.indexOf(box);
    return new NarrowBoxes(box.parent.children.slice(first, first + count));
  }
}

/** A function above the functions that it called. */
export class CalleeBox extends Box {
  /** @param {View} view @param {Box | null} parent @param {number} node */
  constructor(view, parent, node) {
    super(view, parent, node);
    /** @type {number[]} */
    this.nodes = [];
    this.self = 0;
    this.add(node);
  }

  /** @param {number} node */
  add(node) {
    this.nodes.push(node);
    this.addFile(node);
    this.addTime(node, "total");
    this.self += this.view.measures.after.self[node];
  }

  /** @returns {Box[]} */
  makeChildren() {
    /** @type {Map<number, CalleeBox>} */
    const callees = new Map();
    for (const node of this.nodes) {
      for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
        const callee = callees.get(tree.name[child]);
        if (callee) callee.add(child);
        else callees.set(tree.name[child], new CalleeBox(this.view, this, child));
      }
    }
    return [...callees.values()];
  }
}

/** A function above the functions that called it. Its waits are part of it. */
export class CallerBox extends Box {
  /** @param {View} view @param {Box | null} parent @param {number} node @param {number} leaf */
  constructor(view, parent, node, leaf) {
    super(view, parent, node);
    this.leaf = leaf;
    /**
     * Pairs of the leaf of a stack, and the next node on its way up.
     * @type {number[]}
     */
    this.stacks = [];
  }

  /** @param {View} view */
  static root(view) {
    const root = new CallerBox(view, null, 0, 0);
    const { after, before } = view.measures;
    root.addTime(0, "total");
    for (let leaf = 1; leaf < tree.size; leaf++)
      if (after.self[leaf] || before.self[leaf]) root.stacks.push(leaf, selfOwnerOf(leaf));
    return root;
  }

  get anchor() {
    return selfOwnerOf(this.leaf);
  }

  /** @param {number[]} stack */
  orient(stack) {
    return stack;
  }

  /** @returns {Box[]} */
  makeChildren() {
    /** @type {Map<number, CallerBox>} */
    const callers = new Map();
    for (let i = 0; i < this.stacks.length; i += 2) {
      const leaf = this.stacks[i];
      const node = this.stacks[i + 1];
      const name = tree.name[node];
      let caller = callers.get(name);
      if (!caller) callers.set(name, (caller = new CallerBox(this.view, this, node, leaf)));
      caller.addFile(node);
      caller.addTime(leaf, "self");
      if (tree.parent[node]) caller.stacks.push(leaf, tree.parent[node]);
    }
    this.stacks = [];
    return [...callers.values()];
  }
}

/** Siblings too narrow to tell apart. Zoomed into, it gives way to them. */
export class NarrowBoxes extends Box {
  /** @param {Box[]} members */
  constructor(members) {
    super(members[0].view, members[0].parent, 0);
    this.members = members;
    for (const member of members) {
      this.after += member.after;
      this.before += member.before;
      this.waiting += member.waiting;
      this.runnable += member.runnable;
    }
  }

  get label() {
    const text = `[${this.members.length} narrow frames]`;
    return { ...names[0], text, short: text };
  }

  get address() {
    return `${this.members[0].address}_${this.members.length}`;
  }

  /** @param {Marks} marks */
  isMarked(marks) {
    return this.members.some((member) => member.isMarked(marks));
  }
}
