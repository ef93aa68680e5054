// node trace_engine_import.js PACKAGE FILE
// Reads FILE with the trace engine of Chrome's DevTools, and prints its threads as JSON.
"use strict";

const fs = require("fs");
const url = require("url");

const [packagePath, filePath] = process.argv.slice(2);

// The engine expects this of a browser.
global.DOMRect = class {};

function slice({ entry: { name, ts, dur, args }, children }) {
    return { name, ts, dur, args, children: children.map(slice) };
}

async function main() {
    const engine = await import(url.pathToFileURL(`${packagePath}/models/trace/trace.js`));
    const model = engine.TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(fs.readFileSync(filePath, "utf8")).traceEvents);
    const tracks = engine.Handlers.Threads.threadsInTrace(model.parsedTrace().data).map(
        ({ pid, tid, name, tree }) => ({ pid, tid, name, slices: [...tree.roots].map(slice) })
    );
    process.stdout.write(JSON.stringify(tracks));
}

main();
