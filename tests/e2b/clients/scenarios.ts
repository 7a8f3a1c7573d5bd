// What programs do with E2B's TypeScript clients. These are the scenarios of scenarios.py, and drive.mjs runs them.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sandbox as Interpreter } from '@e2b/code-interpreter';
import * as e2b from 'e2b';
import { Sandbox, Template, Volume } from 'e2b';

declare function scenario(): { used: Set<string>; sandboxes: Sandbox[] };
const same = assert.deepEqual;
const hex = () => randomBytes(4).toString('hex');
const out = async (sandbox: Sandbox, command: string, options = {}) => (await sandbox.commands.run(command, options)).stdout;
const state = async (sandbox: Sandbox) => (await sandbox.getInfo()).state;
const pids = async (sandbox: Sandbox) => (await sandbox.commands.list()).map((one) => one.pid);

/** Kills the sandbox when the scenario ends, and puts its names in this mount namespace's own hosts file. */
function made<T extends Sandbox>(sandbox: T): T {
  scenario().sandboxes.push(sandbox);
  appendFileSync('/etc/hosts', `127.0.0.1 ${[8000, 49999].map((n) => sandbox.getHost(n).split(':')[0]).join(' ')}\n`);
  return sandbox;
}
const create = async (options: e2b.SandboxOpts = {}) => made(await Sandbox.create(options));
const port = (sandbox: Sandbox, path = '/', headers = {}) => fetch(`https://${sandbox.getHost(8000)}${path}`, { headers });

async function raises(kind: { name: string }, text: string, action: Promise<unknown>) {
  // By name: the interpreter's package may load a second copy of the classes.
  await assert.rejects(action, (error: Error) => {
    same([error.constructor.name, error.message.includes(text)], [kind.name, true], error.stack);
    return true;
  });
  scenario().used.add(kind.name);
}

async function until(holds: () => Promise<boolean> | boolean) {
  for (const deadline = Date.now() + 60_000; !(await holds()); await sleep(50)) assert(Date.now() < deadline, `${holds}`);
}

async function serve(sandbox: Sandbox) {
  const server = await sandbox.commands.run('python3 -m http.server 8000', { background: true, timeoutMs: 0 });
  await server.disconnect();
  await out(sandbox, 'until curl -so /dev/null localhost:8000; do sleep .05; done');
  return server;
}

export default {
  async lifecycle() {
    const sandbox = await create({ timeoutMs: 200_000, metadata: { job: 'é 1' }, envs: { COLOUR: 'red' } });
    const info = await Sandbox.getInfo(sandbox.sandboxId);
    same([info.templateId, info.metadata, +info.endAt - +info.startedAt], ['base', { job: 'é 1' }, 200_000]);
    const again = await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 5000 });
    same([(await again.getInfo()).endAt, await out(again, 'echo $COLOUR')], [info.endAt, 'red\n']);
    await sandbox.setTimeout(900_000);
    assert((await Sandbox.getFullInfo(sandbox.sandboxId)).endAt > info.endAt);
    same([await sandbox.isRunning(), await Sandbox.kill(sandbox.sandboxId)], [true, true]);
    same([await sandbox.isRunning(), await Sandbox.kill(sandbox.sandboxId)], [false, false]);
    await raises(e2b.SandboxNotFoundError, '', Sandbox.connect(sandbox.sandboxId));
    await assert.rejects(sandbox.commands.run('true'), /not running|not found|sandbox timeout/);
    await assert.rejects(sandbox.files.read('x'), /was not found/);
    await raises(e2b.AuthenticationError, '', Sandbox.create({ apiKey: 'e2b_' + '0'.repeat(40) }));
  },

  async expiry() {
    const sandbox = await create();
    await sandbox.setTimeout(1000);
    await until(async () => !(await sandbox.isRunning()));
    await raises(e2b.SandboxNotFoundError, '', sandbox.getInfo());
  },

  async listing() {
    const [metadata, ids] = [{ 'a b': `c d&e=+%${hex()}é` }, [] as string[]];
    for (const n of '012') ids.push((await create({ metadata: { ...metadata, n } })).sandboxId);
    const next = async (pages: e2b.SandboxPaginator) => (await pages.nextItems()).map((one) => one.sandboxId);
    const pages = Sandbox.list({ query: { metadata }, limit: 2 });
    same([await next(pages), pages.hasNext, await next(pages), pages.hasNext], [[ids[2], ids[1]], true, [ids[0]], false]);
    await Sandbox.pause(ids[1]);
    same(await next(Sandbox.list({ query: { metadata, state: ['paused'] } })), [ids[1]]);
  },

  async metrics() {
    const sandbox = await create();
    await out(sandbox, 'head -c 20M /dev/zero > filler; sync filler');
    const last = (await sandbox.getMetrics()).at(-1)!;
    same([last.cpuCount, last.memTotal, last.diskUsed >= 20 << 20, last.memUsed > 0], [2, 512 << 20, true, true]);
    same(await sandbox.getMetrics({ end: new Date(Date.now() - 3_600_000) }), []);
  },

  async what_programs_assume() {
    const sandbox = await create({ envs: { A: '1', B: '1' } });
    same(await out(sandbox, 'id -un; pwd; sudo whoami; touch /top; python -c "import agentworks_output"'), 'user\n/home/user\nroot\n');
    same(await out(sandbox, 'echo $HOME $PWD $A$B', { user: 'root', cwd: '/tmp', envs: { B: '2' } }), '/root /tmp 12\n');
  },

  async commands() {
    const [sandbox, heard] = [await create(), [] as string[]];
    const hear = (text: string) => void heard.push(text);
    const result = await sandbox.commands.run('echo é; echo bad >&2', { onStdout: hear, onStderr: hear });
    same([result.stdout, result.stderr, result.exitCode, heard.sort()], ['é\n', 'bad\n', 0, ['bad\n', 'é\n']]);
    same((await out(sandbox, 'seq 200000')).split('\n').length, 200_001);
    await raises(e2b.CommandExitError, 'exit status 3', sandbox.commands.run('exit 3'));
    await raises(e2b.InvalidArgumentError, '/nowhere', sandbox.commands.run('true', { cwd: '/nowhere' }));
  },

  async stdin_and_reconnecting() {
    const sandbox = await create();
    const first = await sandbox.commands.run('tac', { background: true, stdin: true });
    await first.sendStdin('one\n');
    await first.disconnect();
    same(await pids(sandbox), [first.pid]);
    const second = await sandbox.commands.connect(first.pid);
    await sandbox.commands.sendStdin(first.pid, 'two\n');
    await second.closeStdin();
    same((await second.wait()).stdout, 'two\none\n');
    await raises(e2b.NotFoundError, '', sandbox.commands.connect(first.pid));
  },

  async a_timeout_kills_the_command() {
    const sandbox = await create();
    await raises(e2b.TimeoutError, '', sandbox.commands.run('sleep 3; touch late', { timeoutMs: 500 }));
    await sleep(3000);
    assert(!(await sandbox.files.exists('late')));
  },

  async a_kill_takes_the_children() {
    const sandbox = await create();
    const command = await sandbox.commands.run('sleep 777 & sleep 778 & wait', { background: true });
    await out(sandbox, 'until [ $(pgrep -cx sleep) = 2 ]; do :; done');
    assert(await command.kill());
    await out(sandbox, 'while pgrep -x sleep; do :; done', { timeoutMs: 20_000 });
    await until(async () => (await pids(sandbox)).length === 0);
    assert(!(await sandbox.commands.kill(command.pid)));
  },

  async a_lack_of_memory_ends_one_command() {
    const sandbox = await create();
    await raises(e2b.CommandExitError, '', sandbox.commands.run('tail /dev/zero'));
    same(await out(sandbox, 'echo alive'), 'alive\n');
  },

  async terminal() {
    const sandbox = await create();
    let shown = '';
    const options = { rows: 24, cols: 80, onData: (data: Uint8Array) => void (shown += Buffer.from(data)) };
    const first = await sandbox.pty.create(options);
    await first.disconnect();
    const terminal = await sandbox.pty.connect(first.pid, options);
    await sandbox.pty.resize(terminal.pid, { rows: 31, cols: 101 });
    await sandbox.pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'));
    await terminal.wait();
    assert.match(shown, /31 101/);
    assert(await sandbox.pty.kill((await sandbox.pty.create(options)).pid));
  },

  async files() {
    const sandbox = await create();
    const { files } = sandbox;
    same((await files.write('p/q/a', 'héllo', { metadata: { kind: 'note' } })).path, '/home/user/p/q/a');
    const info = await files.getInfo('p/q/a');
    same([info.type, info.size, info.mode, info.owner, info.metadata], ['file', 6, 0o644, 'user', { kind: 'note' }]);
    await out(sandbox, 'mv p/q/a p/b');
    same([await files.makeDir('p/new/deep'), await files.makeDir('p/new/deep')], [true, false]);
    same((await files.rename('p/b', 'p/new/c')).name, 'c');
    same((await files.list('p', { depth: 2 })).map((one) => one.name), ['new', 'c', 'deep', 'q']);
    same(await files.read('p/new/c'), 'héllo');
    await files.remove('p');
    assert(!(await files.exists('p')));
    await raises(e2b.FileNotFoundError, '', files.read('p'));
  },

  async transfers() {
    const { files } = await create();
    const content = new Uint8Array(randomBytes(3_000_000));
    await files.writeFiles([{ path: 'odd "name" é;.txt', data: content.buffer }, { path: 'sub dir/empty', data: '' }]);
    same([await files.read('odd "name" é;.txt', { format: 'bytes' }), await files.read('sub dir/empty')], [content, '']);
    await files.write('packed', new Blob([content]).stream(), { gzip: true });
    same(new Uint8Array(await new Response(await files.read('packed', { format: 'stream', gzip: true })).arrayBuffer()), content);
    await raises(e2b.NotEnoughSpaceError, '', files.write('/dev/too-large', content.buffer, { user: 'root' }));
  },

  async signed_urls() {
    const sandbox = await create();
    const body = new FormData();
    body.append('file', new Blob(['0123456789']));
    same((await fetch(await sandbox.uploadUrl('a b.txt', { useSignatureExpiration: 600 }), { method: 'POST', body })).status, 200);
    const part = await fetch(await sandbox.downloadUrl('a b.txt'), { headers: { Range: 'bytes=-3' } });
    same([part.status, await part.text()], [206, '789']);
    const expired = await fetch(await sandbox.downloadUrl('a b.txt', { useSignatureExpiration: -10 }));
    same(await expired.json(), { code: 401, message: 'signature is already expired' });
  },

  async watching() {
    const [sandbox, seen] = [await create(), new Set<string>()];
    await sandbox.files.makeDir('w/old');
    const watch = await sandbox.files.watchDir('w', (event) => void seen.add(`${event.type} ${event.name}`), { recursive: true });
    await out(sandbox, 'mkdir -p w/new/deep; echo 1 > w/old/f; mv w/old/f w/g; rm w/g');
    await until(() => ['create new/deep', 'write old/f', 'rename old/f', 'remove g'].every((one) => seen.has(one)));
    await watch.stop();
    await raises(e2b.FileNotFoundError, '', sandbox.files.watchDir('missing', () => {}));
  },

  async ports() {
    const sandbox = await create({ network: { allowPublicTraffic: false } });
    const token = { 'E2B-Traffic-Access-Token': sandbox.trafficAccessToken };
    await sandbox.files.write('who', 'me');
    await serve(sandbox);
    same([(await port(sandbox, '/who')).status, await (await port(sandbox, '/who', token)).text()], [403, 'me']);
    await sandbox.kill();
    same((await port(sandbox, '/who', token)).status, 502);
  },

  async network_settings() {
    const sandbox = await create({ allowInternetAccess: false });
    same(await out(sandbox, 'ls /sys/class/net | grep -c tap || true'), '0\n');
    await sandbox.updateNetwork({ denyOut: ['198.51.100.0/24'] });
    same((await sandbox.getInfo()).network?.denyOut, ['198.51.100.0/24']);
    same(await out(sandbox, 'ls /sys/class/net | grep -c tap'), '1\n');
  },

  async git() {
    const { git, files } = await create();
    const [a, b, hub] = ['a', 'b', 'hub'].map((name) => `/home/user/${name}`);
    await git.configureUser('Test', 'test@example.com');
    await git.setConfig('pull.rebase', 'true');
    await git.init(hub, { bare: true, initialBranch: 'main' });
    await git.init(a, { initialBranch: 'main' });
    await git.remoteAdd(a, 'origin', hub);
    same([await git.getConfig('pull.rebase'), await git.remoteGet(a, 'origin')], ['true', hub]);
    for (const content of ['one', 'two']) {
      await files.write(a + '/f', content);
      await git.add(a);
      await git.commit(a, content);
      await git.push(a, { remote: 'origin', branch: 'main' });
      await (content === 'one' ? git.clone(hub, { path: b }) : git.pull(b));
      same(await files.read(b + '/f'), content);
    }
    await git.createBranch(a, 'side');
    await git.checkoutBranch(a, 'main');
    await git.deleteBranch(a, 'side');
    await git.reset(a, { mode: 'mixed', target: 'HEAD~' });
    same([(await git.branches(a)).branches, (await git.status(a)).isClean], [['main'], false]);
    await git.restore(a, { paths: ['f'] });
    same(await files.read(a + '/f'), 'one');
    await git.dangerouslyAuthenticate({ username: 'name', password: 'word', host: 'git.invalid' });
    assert.match(await files.read('.git-credentials'), /name:word@git.invalid/);
  },

  async what_is_unsupported_is_refused_by_name() {
    await raises(e2b.SandboxError, 'option mcp', Sandbox.create({ mcp: { duckduckgo: {} } }));
    await raises(e2b.SandboxError, 'IPv6', Sandbox.create({ network: { allowOut: ['2001:db8::/32'], denyOut: ['0.0.0.0/0'] } }));
    const login = { accessKeyId: 'id', secretAccessKey: 'key', region: 'region' };
    await raises(e2b.BuildError, "'aws'", Template.build(Template().fromAWSRegistry('a', login), 'mine'));
  },

  async templates() {
    const [name, logs] = ['t' + hex(), [] as string[]];
    mkdirSync(name);
    writeFileSync(`${name}/note`, name);
    const template = Template({ fileContextPath: name }).fromBaseImage().setEnvs({ WORD: 'built' }).copy('note', '/srv/');
    const started = template.setStartCmd('echo $WORD $(cat /srv/note) > up', e2b.waitForFile('up'));
    const info = await Template.build(started, name, { tags: ['default', 'v1'], onBuildLogs: (one) => logs.push(one.message) });
    assert(logs.some((line) => line.startsWith('[builder 2/2] COPY note /srv/')));
    same(await out(made(await Sandbox.create(`${name}:v1`)), 'cat up'), `built ${name}\n`);
    same((await Template.assignTags(`${name}:v1`, 'v2')).buildId, info.buildId);
    await Template.removeTags(name, 'v1');
    same((await Template.getTags(info.templateId)).map((one) => one.tag).sort(), ['default', 'v2']);
    same([await Template.aliasExists(name), await Template.exists(`${name}:v1`)], [true, false]);
    await raises(e2b.TemplateError, 'v1', Template.assignTags(`${name}:v1`, 'v3'));
    const failing = await Template.buildInBackground(Template().fromTemplate('nothing'), name);
    await until(async () => (await Template.getBuildStatus(failing)).reason?.step === 'base');
  },

  async pause_keeps_processes() {
    const sandbox = await create();
    const server = await serve(sandbox);
    for (const n of '012') {
      await sandbox.files.write('round' + n, n);
      same([await sandbox.betaPause(), await sandbox.pause(), await state(sandbox)], [true, false, 'paused']);
      await sandbox.connect();
    }
    for (const n of '012') same(await (await port(sandbox, '/round' + n)).text(), n);
    same([await pids(sandbox), await sandbox.commands.kill(server.pid)], [[server.pid], true]);
  },

  async pause_with_files_only() {
    const sandbox = await create();
    await (await sandbox.commands.run('sleep 999', { background: true })).disconnect();
    const boot = await out(sandbox, 'echo kept > f; cat /proc/sys/kernel/random/boot_id');
    await sandbox.pause({ keepMemory: false });
    await sandbox.connect();
    same([await pids(sandbox), await sandbox.files.read('f')], [[], 'kept\n']);
    assert.notEqual(await out(sandbox, 'cat /proc/sys/kernel/random/boot_id'), boot);
  },

  async auto_pause_and_resume() {
    const sandbox = await create({ timeoutMs: 1000, lifecycle: { onTimeout: 'pause', autoResume: true } });
    await until(async () => (await state(sandbox)) === 'paused');
    await sandbox.connect({ timeoutMs: 1000 });
    await until(async () => (await state(sandbox)) === 'paused');
    same([await out(sandbox, 'echo awake'), await state(sandbox)], ['awake\n', 'running']);
  },

  async snapshots() {
    const source = await create();
    await out(source, 'echo 1 > f; chmod 751 f; sudo chown 7:8 f; sudo rm /etc/issue');
    const { snapshotId } = await source.createSnapshot();
    await out(source, 'touch after');
    same((await source.listSnapshots().nextItems()).map((one) => one.snapshotId), [snapshotId]);
    await source.kill();
    const copy = made(await Sandbox.create(snapshotId));
    same(await out(copy, "ls; stat -c '%a %u:%g' f; test ! -e /etc/issue && touch new"), 'f\n751 7:8\n');
    await raises(e2b.SandboxError, 'in use', Sandbox.deleteSnapshot(snapshotId));
    await copy.kill();
    same([await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot(snapshotId)], [true, false]);
  },

  async volumes() {
    const { volumeId, name } = await Volume.create('v' + hex());
    assert((await Volume.list()).some((one) => one.volumeId === volumeId));
    const volume = await Volume.connect(volumeId);
    await volume.makeDir('/in/deep', { force: true });
    await volume.writeFile('/in/a.txt', 'out');
    const [one, two] = [await create({ volumeMounts: { '/mnt/a': volume } }), await create({ volumeMounts: { '/b': name } })];
    await out(one, 'echo in >> /mnt/a/in/a.txt');
    await volume.updateMetadata('/in/a.txt', { mode: 0o600 });
    same(await out(two, "cat /b/in/a.txt; stat -c '%U %a' /b/in/a.txt"), 'outin\nuser 600\n');
    same([await volume.readFile('/in/a.txt'), (await volume.getInfo('/in/a.txt')).uid], ['outin\n', 1000]);
    same((await volume.list('/in')).map((entry) => entry.name), ['a.txt', 'deep']);
    await volume.remove('/in');
    assert(!(await volume.exists('/in')));
    await raises(e2b.VolumeError, 'in use', Volume.destroy(volumeId));
    await Promise.all([one.kill(), two.kill()]);
    assert(await Volume.destroy(volumeId));
  },

  async code_and_its_results() {
    const [sandbox, heard] = [made(await Interpreter.create()), [] as string[]];
    const first = await sandbox.runCode("import os\nx = 20\nprint('hi')", { onStdout: (one) => void heard.push(one.line) });
    same([first.logs.stdout, heard], [['hi\n'], ['hi\n']]);
    same((await sandbox.runCode("x + int(os.environ['B'])", { envs: { B: '2' } })).text, '22');
    same((await sandbox.runCode('1 / 0')).error?.name, 'ZeroDivisionError');
    same((await sandbox.runCode("import pandas\npandas.DataFrame({'v': [1, None]})")).results[0].data, { v: [1, null] });
    const [drawn] = (await sandbox.runCode("import matplotlib.pyplot as p\np.plot([1, 2], [3, 4], label='L'); p.show()")).results;
    same([drawn.png?.slice(0, 5), drawn.chart?.elements], ['iVBOR', [{ label: 'L', points: [[1, 3], [2, 4]] }]]);
  },

  async code_contexts() {
    const sandbox = made(await Interpreter.create());
    const context = await sandbox.createCodeContext({ cwd: '/tmp', language: 'javascript' });
    same((await sandbox.runCode('let n = await 20; process.cwd() + n', { context })).text, '/tmp20');
    assert((await sandbox.listCodeContexts()).some((one) => one.id === context.id));
    await sandbox.restartCodeContext(context);
    same((await sandbox.runCode('n', { context })).error?.name, 'ReferenceError');
    await sandbox.removeCodeContext(context);
    await assert.rejects(sandbox.runCode('1', { context }), /not found/);
    same((await sandbox.runCode('echo $((6 * 7))', { language: 'bash' })).logs.stdout, ['42\n']);
    await assert.rejects(sandbox.runCode('1', { language: 'cobol' }), /'cobol' is not supported/);
  },

  async a_bad_cell_fails_alone() {
    const sandbox = made(await Interpreter.create());
    const cells = { javascript: ['x = 1', 'for (;;);', 'console.log(x)'], bash: ['x=1', 'while :; do sleep 9; done', 'echo $x'] };
    for (const [language, [set, loop, read]] of Object.entries(cells)) {
      await sandbox.runCode(set, { language });
      await raises(e2b.TimeoutError, '', sandbox.runCode(loop, { language, timeoutMs: 1000 }));
      same((await sandbox.runCode(read, { language })).logs, { stdout: ['1\n'], stderr: [] });
    }
    same((await sandbox.runCode('exit 7', { language: 'bash' })).error?.name, 'ContextRestarted');
  },
};
