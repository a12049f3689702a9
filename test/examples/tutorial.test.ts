import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

/** Each command of the page's `console` blocks, with the output that is shown below it. */
function stepsOf(page) {
  return [...page.matchAll(/^```console\n([\s\S]*?)^```/gm)]
    .flatMap(([, block]) => block.split(/^\$ /m).slice(1))
    .map((step) => {
      const [command, ...shown] = step.trimEnd().split('\n');
      return { command, shown: shown.join('\n') };
    });
}

/** The shown output must be the whole output, except that `...` stands for any text. */
function patternOf(shown) {
  const pieces = shown.split('...').map((piece) => piece.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`^${pieces.join('[^]*')}$`);
}

test("the tutorial's commands print what it shows", () => {
  const steps = stepsOf(fs.readFileSync('docs/tutorial.md', 'utf8'));
  expect(steps.map(({ command }) => command.split(' ')[2])).toEqual(
    expect.arrayContaining(['index', 'explain', 'query', 'refresh']),
  );
  const cwd = fs.mkdtempSync(path.join(os.tmpdir(), 'tutorial-'));
  const env = { ...process.env, CLI: path.resolve('dist/cli/main.js') };
  try {
    for (const { command, shown } of steps) {
      const script = command.replace(/^npx lakeskip /, 'node "$CLI" ');
      const output = execFileSync('bash', ['-c', script], { cwd, env, encoding: 'utf8' });
      expect({ command, output: output.trimEnd() }).toEqual({
        command,
        output: expect.stringMatching(patternOf(shown)),
      });
    }
  } finally {
    fs.rmSync(cwd, { recursive: true });
  }
});
