import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, globSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unzipSync } from 'fflate';
import { runProgram } from '../../scripts/bench/programs.ts';
import { withSimulation } from '../../scripts/bench/measure.ts';
import { writeAssets } from '../../scripts/release/assets.ts';
import { getChangelogSection, rewriteLinks } from '../../scripts/release/markdown.ts';
import { CHECKOUT, readJson, tempDirectory } from './support.ts';

const { version } = readJson(CHECKOUT, 'package.json');
const REPOSITORY = 'https://git.example.invalid/owner/eni-janitor';
const TARBALL = `eni-janitor-${version}.tgz`;
const ARCHIVE = `eni-janitor-${version}-templates.zip`;
const EXECUTABLE = `eni-janitor-${version}-${process.platform.replace('darwin', 'macos')}-${process.arch}`;

/** As in a clone, and as in the release workflow. */
const [local, published] = ['local', 'published'].map((name) => join(tempDirectory, name));
const getExtractedPackage = (release) => join(`${release}-extracted`, 'package');

beforeAll(async () => {
  const executables = join(tempDirectory, 'executables');
  mkdirSync(executables);
  writeFileSync(join(executables, 'another-platform.exe'), 'built elsewhere');
  await writeAssets(local, {});
  await writeAssets(published, { repository: REPOSITORY, executables });
  for (const release of [local, published]) {
    mkdirSync(`${release}-extracted`);
    execFileSync('tar', ['-xzf', join(release, TARBALL), '-C', `${release}-extracted`]);
  }
});

test.each([
  [EXECUTABLE, local],
  ['another-platform.exe', published],
])('SHA256SUMS verifies %s and every other asset', (executable, release) => {
  const expected = ['THIRD-PARTY-LICENSES.txt', executable, ARCHIVE, TARBALL, 'safety-net.yaml'].sort();

  const output = execFileSync('shasum', ['-a', '256', '--check', 'SHA256SUMS'], { cwd: release, encoding: 'utf8' });

  expect(output).toBe(expected.map((name) => `${name}: OK\n`).join(''));
  expect(readdirSync(release).sort()).toEqual([...expected, 'SHA256SUMS'].sort());
});

test('the archive contains the other templates and every file that they reference', () => {
  expect(Object.keys(unzipSync(readFileSync(join(local, ARCHIVE))))).toEqual([
    'LICENSE',
    'README.md',
    'eni-janitor.yaml',
    'handler.zip',
    'provider.yaml',
    'sar.yaml',
  ]);
});

test("the license file covers the handler's libraries, the CLI's libraries and Node.js", () => {
  const licenses = readFileSync(join(local, 'THIRD-PARTY-LICENSES.txt'), 'utf8');

  for (const title of [/^@middy\/core /m, /^commander /m, /^==== Node\.js /m]) expect(licenses).toMatch(title);
});

describe('the tarball', () => {
  test.each([
    ['without', local],
    ['with', published],
  ])('has no dead relative link when it is built %s a repository URL', (_, release) => {
    const root = getExtractedPackage(release);
    const links = globSync('**/*.md', { cwd: root }).flatMap((file) =>
      (readFileSync(join(root, file), 'utf8').match(/(?<=\]\()(?!https?:)[^)#]+/g) ?? []).map((path) => ({
        file,
        path,
      })),
    );

    expect(links.length).toBeGreaterThan(20);
    expect(links.filter(({ file, path }) => !existsSync(join(root, dirname(file), path)))).toEqual([]);
  });

  test('names the repository in package.json, the jsii assembly and source links when it has a URL', () => {
    const root = getExtractedPackage(published);
    const expected = { homepage: REPOSITORY, repository: { url: `git+${REPOSITORY}.git` } };

    expect(readJson(root, 'package.json')).toMatchObject(expected);
    expect(readJson(root, '.jsii')).toMatchObject(expected);
    expect(readFileSync(join(root, 'README.md'), 'utf8')).toContain(`(${REPOSITORY}/blob/v${version}/CONTRIBUTING.md`);
  });

  test.each(['scripts', 'devDependencies', 'repository'])('has no %s field when it is built in a clone', (field) => {
    expect(readJson(getExtractedPackage(local), 'package.json')).not.toHaveProperty(field);
  });
});

describe('the executable, with no Node on the PATH', () => {
  const runExecutable = (args, env) =>
    runProgram(join(local, EXECUTABLE), args, { env: { ...env, PATH: local }, cwd: local });
  const template = join(CHECKOUT, 'examples/cloudformation/own-vpc.yaml');

  test('check reports a missing janitor', async () => {
    expect(await runExecutable(['check', template])).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('no-janitor'),
      stderr: '',
    });
  });

  test('explain reports an orphaned ENI in the simulator', () =>
    withSimulation({ realTime: true }, async ({ account: { network, hyperplane }, environment }) => {
      const subnetId = network.addSubnet(network.addVpc().VpcId).SubnetId;
      const { NetworkInterfaceId } = hyperplane.addOrphan({ subnetId });

      const { code, stdout, stderr } = await runExecutable(['explain', '--subnet', subnetId, '--json'], environment);

      expect({ code, stderr }).toEqual({ code: 4, stderr: '' });
      expect(JSON.parse(stdout).findings).toMatchObject([{ id: NetworkInterfaceId }]);
    }));

  test('protect fails with the command that installs the package', async () => {
    expect(await runExecutable(['protect', template, '--output', 'protected.yaml'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`npm install --save-dev ./${TARBALL} aws-cdk-lib constructs`),
    });
  });
});

describe('the release script', () => {
  const runScript = (...args) =>
    spawnSync(process.execPath, ['scripts/release/index.ts', ...args], { cwd: CHECKOUT, encoding: 'utf8' });

  test("notes prints this version's changelog section with no relative link", () => {
    const { status, stdout } = runScript('notes', `v${version}`, '--repository', `${REPOSITORY}.git`);

    expect(status).toBe(0);
    expect(stdout).toMatch(/\S/);
    expect(stdout).not.toMatch(/^## |\]\((?!https:|#)|\.git\/blob/m);
  });

  test.each([
    [['notes', 'v0.0.1'], `does not match version ${version}`],
    [['notes', `v${version}`, '--repository', 'https://user:token@git.example.invalid/a/b'], 'without credentials'],
    [['notes', `v${version}`, '--repository', '.'], 'Expected https://'],
    [['--executables', 'absent'], 'Expected a directory'],
  ])('%j fails with "%s"', (args, message) => {
    expect(runScript(...args)).toMatchObject({ status: 1, stdout: '', stderr: expect.stringContaining(message) });
  });

  test('getChangelogSection returns only the section of the exact version, and throws if there is none', () => {
    const changelog =
      '# Changelog\n\n## 0.2.10\n\nLater\n\n## 0.2.1 (2027-01-08)\n\n### Fixed\n\n- One\n\n## 0.2.0\n\n';

    expect(getChangelogSection(changelog, '0.2.1')).toBe('### Fixed\n\n- One\n');
    expect(() => getChangelogSection(changelog, '0.2.0')).toThrow('"## 0.2.0"');
    expect(() => getChangelogSection(changelog, '0.3.0')).toThrow('"## 0.3.0"');
  });

  test('rewriteLinks changes only external relative links outside code', () => {
    const unchanged = '[a](kept.md) [b](https://b.invalid) [c](#c) `[d](lib/d.ts)`\n```\n[e](lib/e.ts)\n```\n';
    const rewriteWith = (getUrl) =>
      rewriteLinks(`${unchanged}[\`f[0]\`](lib/f.ts#L1)`, (path) => path !== 'kept.md', getUrl);

    expect(rewriteWith((path) => `https://f.invalid/${path}`)).toBe(
      `${unchanged}[\`f[0]\`](https://f.invalid/lib/f.ts#L1)`,
    );
    expect(rewriteWith(() => undefined)).toBe(`${unchanged}\`f[0]\``);
  });
});
