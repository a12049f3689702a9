/** The numbers of the files that a check opened, from names such as `f003.parquet`. */
export function numbersOf({ opened }) {
  return opened.map((name) => Number(/\d+/.exec(name)?.[0]));
}
