// The frames of the graph. They are made only when drawn, because a whole inverted tree can be
// many times the size of the profile.

import { names, tree } from "./data.js";

/** @typedef {import("./measure.js").Times} Times */
/** @typedef {import("./measure.js").Measures} Measures */

/** @typedef {{measures: Measures, widths: string}} View */

export class Box {
  /** @param {View} view @param {Box | null} parent @param {number} name */
  constructor(view, parent, name) {
    this.view = view;
    this.parent = parent;
    this.name = name;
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

  /** @param {boolean[]} marked By name. */
  isMarked(marked) {
    return marked[this.name];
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

  /**
   * The descendant that goes furthest along a path of another graph.
   * @param {Box[]} path
   */
  follow(path) {
    let box = /** @type {Box} */ (this);
    for (const step of path.slice(1)) {
      const next = box.children.find((child) => child.name === step.name);
      if (!next) break;
      box = next;
    }
    return box;
  }
}

/** A function above the functions that it called. */
export class CalleeBox extends Box {
  /** @param {View} view @param {Box | null} parent @param {number} node */
  constructor(view, parent, node) {
    super(view, parent, tree.name[node]);
    this.node = node;
    this.addTime(node, "total");
    this.self = view.measures.after.self[node];
  }

  /** @returns {Box[]} */
  makeChildren() {
    const children = [];
    for (let child = this.node + 1; child < tree.end[this.node]; child = tree.end[child])
      children.push(new CalleeBox(this.view, this, child));
    return children;
  }
}

/** A function above the functions that called it. */
export class CallerBox extends Box {
  /** @param {View} view @param {Box | null} parent @param {number} name */
  constructor(view, parent, name) {
    super(view, parent, name);
    /**
     * Pairs of the leaf of a stack, and the next node on its way up.
     * @type {number[]}
     */
    this.stacks = [];
  }

  /** @param {View} view */
  static root(view) {
    const root = new CallerBox(view, null, 0);
    const { after, before } = view.measures;
    root.addTime(0, "total");
    for (let leaf = 1; leaf < tree.size; leaf++)
      if (after.self[leaf] || before.self[leaf]) root.stacks.push(leaf, leaf);
    return root;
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
      if (!caller) callers.set(name, (caller = new CallerBox(this.view, this, name)));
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
    super(members[0].view, members[0].parent, -1);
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

  /** @param {boolean[]} marked */
  isMarked(marked) {
    return this.members.some((member) => member.isMarked(marked));
  }
}
