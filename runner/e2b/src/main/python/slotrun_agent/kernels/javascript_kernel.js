// Runs cells in one Node.js. agent/contexts.py describes what it reads and writes.
'use strict';
const fs = require('fs');
const inspector = require('inspector');
const Module = require('module');
const util = require('util');
const vm = require('vm');
const { toScript } = require('./javascript_cells.js');

const CONTROL = 3;
const session = new inspector.Session();
let interrupt = () => {};

function emit(event) {
  const line = Buffer.from(JSON.stringify(event) + '\n');
  for (let sent = 0; sent < line.length; ) sent += fs.writeSync(CONTROL, line, sent);
}

function emitError(error) {
  const known = util.types.isNativeError(error);
  const value = known ? error.message : util.inspect(error);
  const frames = known ? String(error.stack).split('\n') : [value];
  const traceback = frames.filter((line) => !/node:|javascript_(kernel|cells)|evalmachine/.test(line)).join('\n');
  emit({ type: 'error', name: known ? error.name : 'Error', value, traceback });
}

function emitResult(value) {
  const whole = typeof value === 'string' ? { maxStringLength: null, breakLength: Infinity } : {};
  const result = { type: 'result', is_main_result: true, text: util.inspect(value, whole).replace(/^`(.*)`$/s, '"$1"') };
  try {
    if (Array.isArray(value) || value?.constructor === Object) result.json = JSON.parse(JSON.stringify(value));
  } catch {
    // A value that holds itself has only its text.
  }
  emit(result);
}

/** The value behind one of the inspector's handles. */
function unwrap(remote) {
  if (!remote.objectId) return remote.unserializableValue ? (0, eval)(remote.unserializableValue) : remote.value;
  const functionDeclaration = 'function (value) { globalThis._ = value; }';
  const { objectId } = remote;
  session.post('Runtime.callFunctionOn', { objectId, functionDeclaration, arguments: [{ objectId }] });
  session.post('Runtime.releaseObject', { objectId });
  return globalThis._;
}

/** The inspector's REPL mode allows top-level await, and declaring a name again. */
function evaluate(expression) {
  return new Promise((resolve, reject) => {
    interrupt = () => reject(new Error('The cell was interrupted'));
    const start = () =>
      session.post('Runtime.evaluate', { expression, replMode: true, awaitPromise: true }, (failure, reply) => {
        if (failure) reject(failure);
        else if (reply.exceptionDetails) reject(unwrap(reply.exceptionDetails.exception));
        else resolve(unwrap(reply.result));
      });
    vm.runInNewContext('start()', { start }, { breakOnSigint: true });
  });
}

async function run([code, ...pairs]) {
  const variables = pairs.map((pair) => pair.split(/=(.*)/s, 2));
  const before = variables.map(([name]) => [name, process.env[name]]);
  Object.assign(process.env, Object.fromEntries(variables));
  try {
    const value = await evaluate(toScript(code, process.argv[2] === 'typescript'));
    if (value !== undefined) emitResult(value);
  } catch (error) {
    emitError(error);
  }
  for (const [name, value] of before) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  emit({ type: 'end' });
}

async function main() {
  session.connect();
  globalThis.require = Module.createRequire(process.cwd() + '/');
  // The inspector's scripts cannot import, so a module that seems to lie in the context's folder does it for them.
  new Module('cell')._compile('globalThis.__import = (name, how) => import(name, how)', process.cwd() + '/cell.js');
  process.on('SIGINT', () => interrupt());
  process.on('uncaughtException', (error) => console.error(error));
  // Or output could still be queued here when its cell is reported as done.
  for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);
  emit({ type: 'end' });
  let received = '';
  for await (const chunk of fs.createReadStream('', { fd: CONTROL, encoding: 'utf8' })) {
    received += chunk;
    if (received.endsWith('\0\0')) {
      await run(received.slice(0, -2).split('\0'));
      received = '';
    }
  }
}

main();
