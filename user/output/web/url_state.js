// A page's state, kept after the # of its address so that Back, reload and a sent link all work.

// Browsers refuse a page that rewrites its address many times a second.
const REWRITE_MS = 100;

/** @template {Record<string, string>} State */
export class UrlState {
  /** @param {State} defaults @param {(state: State, old: State) => void} onChange */
  constructor(defaults, onChange) {
    this.defaults = defaults;
    this.onChange = onChange;
    this.state = this.read();
    this.gesture = "";
    this.timer = 0;
    addEventListener("hashchange", () => {
      clearTimeout(this.timer);
      this.timer = 0;
      this.gesture = "";
      this.take(this.read());
    });
  }

  /** @returns {State} */
  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    const pairs = Object.entries(this.defaults).map(([key, usual]) => [
      key,
      given.get(key) ?? usual,
    ]);
    return Object.fromEntries(pairs);
  }

  /** @param {State} state */
  take(state) {
    const old = this.state;
    this.state = state;
    this.onChange(state, old);
  }

  /** @param {Partial<State>} changes */
  link(changes) {
    const pairs = Object.entries({ ...this.state, ...changes });
    return `#${new URLSearchParams(pairs.filter(([key, value]) => value !== this.defaults[key]))}`;
  }

  rewrite() {
    clearTimeout(this.timer);
    this.timer = 0;
    history.replaceState(null, "", this.link({}));
  }

  /**
   * @param {Partial<State>} changes
   * @param {string} [gesture] Changes in a row with one such name, as in typing, are one step back.
   */
  set(changes, gesture = "") {
    const link = this.link(changes);
    if (link === this.link({})) return;
    if (gesture && gesture === this.gesture) {
      this.timer = this.timer || setTimeout(() => this.rewrite(), REWRITE_MS);
    } else {
      if (this.timer) this.rewrite();
      history.pushState(null, "", link);
    }
    this.gesture = gesture;
    this.take({ ...this.state, ...changes });
  }
}
