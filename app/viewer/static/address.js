// Where the reader is. The app keeps that in the URL's path, and a report keeps it after the #.
"use strict";

const Address = {
  inReport: "report" in document.documentElement.dataset,

  parse(text) {
    return new URL(text, "http://viewer");
  },

  current() {
    if (!this.inReport) return this.parse(location.pathname + location.search);
    const first = document.querySelector("template[data-address]").dataset.address;
    return this.parse(location.hash.startsWith("#/") ? location.hash.slice(1) : first);
  },

  href(url) {
    return (this.inReport ? "#" : "") + url.pathname + url.search;
  },

  get(name) {
    return this.current().searchParams.get(name);
  },

  // A zoom or a sort order is part of the address, and no step in the history.
  set(values) {
    const url = this.current();
    for (const [name, value] of Object.entries(values)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    history.replaceState(history.state, "", this.href(url));
  },

  // The page at `url` as a <main>, or null if a report does not hold it.
  async load(url) {
    const text = this.inReport ? await this.unpack(url) : await (await fetch(this.href(url))).text();
    return new DOMParser().parseFromString(text, "text/html").querySelector("main");
  },

  // A report holds each page as gzip in base 64.
  async unpack(url) {
    const same = (other) =>
      other.pathname === url.pathname &&
      ["symbol", "cell", "a", "b"].every(
        (name) => other.searchParams.get(name) === url.searchParams.get(name),
      );
    const pages = [...document.querySelectorAll("template[data-address]")];
    const page = pages.find((each) => same(this.parse(each.dataset.address)));
    if (!page) return "";
    const bytes = Uint8Array.from(atob(page.content.textContent), (each) => each.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  },
};
