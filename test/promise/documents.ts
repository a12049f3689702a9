import fs from 'node:fs';
import { seal } from '../../lake/stores/sealed.ts';

/** Every file below a folder, with its contents. */
export function filesIn(dir) {
  const paths = fs.readdirSync(dir, { recursive: true }).map((name) => `${dir}/${name}`);
  const files = paths.filter((path) => fs.statSync(path).isFile());
  return Object.fromEntries(files.map((path) => [path, fs.readFileSync(path, 'latin1')]));
}

/** Changes the documents of one kind below a folder and seals them again, as another release might have written them. */
export function rewrite(dir, kind, change) {
  const paths = Object.keys(filesIn(dir)).filter((path) => path.endsWith(`.lsk-${kind}`));
  expect(paths).not.toEqual([]);
  for (const path of paths) {
    const text = fs.readFileSync(path, 'utf8');
    const document = JSON.parse(text.slice(text.indexOf('\n')));
    change(document);
    fs.rmSync(path);
    fs.writeFileSync(path, seal(kind, Number(text.split(' ')[2]), document));
  }
}
