// node speedscope_import.js BUNDLE FILE
// Opens FILE with speedscope's own importer, and prints what it made of it as JSON.
// The package ships only the application's bundle, which is run until the importer is ready.
"use strict";

const fs = require("fs");
const vm = require("vm");

const [bundlePath, filePath] = process.argv.slice(2);
const bundle = fs.readFileSync(bundlePath, "utf8");
const entry = /async function (\w+)\(\w+,\w+\)\{[^}]*\.importProfilesFromArrayBuffer\([^}]*\}/.exec(
    bundle
);
if (!entry) throw new Error("this speedscope's bundle has no importer where we look for it");

// It is not a promise, and holds no library of long integers for the protobuf decoder to find.
const absent = new Set(["then", "dcodeIO", "Long"]);
/** @type {any} Stands for whatever the application asks of a browser while it starts. */
const anything = new Proxy(function () {}, {
    get: (_, key) => (key === Symbol.toPrimitive ? () => "" : absent.has(key) ? null : anything),
    apply: () => anything,
});
for (const name of ["window", "document", "navigator", "matchMedia", "localStorage"])
    Object.defineProperty(global, name, { value: anything });
console.log = console.error;

const ready = bundle.slice(0, entry.index + entry[0].length);
const importFile = vm.runInThisContext(`${ready};return ${entry[1]}})()`);

importFile(filePath, new Uint8Array(fs.readFileSync(filePath)).buffer).then(
    /** @param {any} group */
    (group) => {
        const [profile] = group.profiles;
        /** @type {[string[], number][]} */
        const stacks = [];
        /** @type {(node: any, names: string[]) => void} */
        const visit = (node, names) => {
            if (node.getSelfWeight()) stacks.push([names, node.getSelfWeight()]);
            for (const child of node.children) visit(child, [...names, child.frame.name]);
        };
        visit(profile.getGroupedCalltreeRoot(), []);
        process.stdout.write(JSON.stringify({ unit: profile.getWeightUnit(), stacks }));
    }
);
