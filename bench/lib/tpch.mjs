// A small lake with the tables of TPC-H, and queries of its 22 shapes. The values only resemble those of the standard.
import fs from 'node:fs';
import path from 'node:path';
import { quoteText } from '../../dist/base/quote.js';
import { draw } from './lakes.mjs';

const [SUPPLIERS, CUSTOMERS, PARTS, ORDERS] = [200, 3_000, 4_000, 30_000];

const oneOf = (stream, words) => `[${words.split(',').map(quoteText)}][${draw(stream, 1, words.split(',').length)}]`;
const money = (stream, low, high) => `(${draw(stream, 100 * low, 100 * high)} * 0.01)::DECIMAL(15, 2)`;
const orderDate = (order) => `(DATE '1992-01-01' + ${draw(1, 0, 2400, order)})`;
const supplierOf = (part, choice) => `((${part}) + (${choice}) * ${SUPPLIERS / 4}) % ${SUPPLIERS}`;
const remark = oneOf(2, 'quick deposits,special packages requests,Customer idle Complaints,even ideas,bold accounts');

/** For each table: its rows, its files, its indexed columns, and the select list for row `i`. */
const TABLES = {
  region: [5, 1, [], "i AS r_regionkey, 'region ' || i AS r_name"],
  nation: [25, 1, [], "i AS n_nationkey, 'nation ' || i AS n_name, i % 5 AS n_regionkey"],
  supplier: [
    SUPPLIERS,
    2,
    ['s_suppkey', 's_nationkey'],
    `i AS s_suppkey, 'supplier ' || i AS s_name, i % 25 AS s_nationkey, ${money(3, 0, 9999)} AS s_acctbal,
     ${remark} AS s_comment`,
  ],
  customer: [
    CUSTOMERS,
    4,
    ['c_custkey', 'c_mktsegment'],
    `i AS c_custkey, 'customer ' || i AS c_name, i % 25 AS c_nationkey, (10 + i % 25) || '-' || i AS c_phone,
     ${money(3, 0, 9999)} AS c_acctbal, ${oneOf(4, 'BUILDING,MACHINERY,HOUSEHOLD,FURNITURE')} AS c_mktsegment`,
  ],
  part: [
    PARTS,
    4,
    ['p_partkey', 'p_brand', 'p_size'],
    `i AS p_partkey, ${oneOf(3, 'forest green,pale green,forest rose,dark blue,ivory')} AS p_name,
     'brand ' || ${draw(4, 0, 24)} AS p_brand, ${oneOf(5, 'PROMO BRASS,PROMO TIN,PLAIN BRASS,PLAIN STEEL')} AS p_type,
     ${draw(6, 1, 50)} AS p_size, ${oneOf(7, 'SM BOX,SM CASE,MED BOX,MED BAG,LG BOX,LG CASE')} AS p_container`,
  ],
  partsupp: [
    4 * PARTS,
    4,
    ['ps_partkey', 'ps_suppkey'],
    `i // 4 AS ps_partkey, ${supplierOf('i // 4', 'i % 4')} AS ps_suppkey, ${draw(3, 1, 9999)} AS ps_availqty,
     ${money(4, 1, 1000)} AS ps_supplycost`,
  ],
  orders: [
    ORDERS,
    10,
    ['o_orderkey', 'o_custkey', 'o_orderdate'],
    `i AS o_orderkey, ${draw(3, 0, (2 * CUSTOMERS) / 3)} AS o_custkey, ${oneOf(4, 'F,O')} AS o_orderstatus,
     ${money(5, 900, 400_000)} AS o_totalprice, ${orderDate('i')} AS o_orderdate, ${draw(6, 1, 5)} AS o_orderpriority,
     ${remark} AS o_comment`,
  ],
  lineitem: [
    4 * ORDERS,
    20,
    ['l_orderkey', 'l_partkey', 'l_suppkey', 'l_shipdate'],
    `i // 4 AS l_orderkey, ${draw(3, 0, PARTS - 1)} AS l_partkey, ${supplierOf('l_partkey', draw(4, 0, 3))} AS l_suppkey,
     ${draw(5, 1, 50)} AS l_quantity, ${money(6, 900, 100_000)} AS l_extendedprice,
     (${draw(7, 0, 10)} * 0.01)::DECIMAL(15, 2) AS l_discount, ${oneOf(8, 'R,A,N')} AS l_returnflag,
     ${oneOf(9, 'O,F')} AS l_linestatus, ${orderDate('i // 4')} + ${draw(10, 1, 121)} AS l_shipdate,
     ${orderDate('i // 4')} + ${draw(11, 30, 90)} AS l_commitdate, l_shipdate + ${draw(12, 1, 30)} AS l_receiptdate,
     ${oneOf(13, 'AIR,RAIL,SHIP,TRUCK,MAIL')} AS l_shipmode`,
  ],
};

/** Writes the tables below a folder, and gives the name, glob and indexed columns of each. */
export async function writeTpch(connection, dir) {
  const tables = [];
  for (const [name, [rows, files, columns, select]] of Object.entries(TABLES)) {
    fs.mkdirSync(path.join(dir, name), { recursive: true });
    for (let file = 0; file < files; file++) {
      const numbers = `range(${(file * rows) / files}, ${((file + 1) * rows) / files}) t(i)`;
      const target = quoteText(path.join(dir, name, `${file}.parquet`));
      await connection.run(`COPY (SELECT ${select} FROM ${numbers}) TO ${target}`);
    }
    tables.push({ name, glob: path.join(dir, name, '*.parquet'), columns });
  }
  return tables;
}

const REVENUE = 'l_extendedprice * (1 - l_discount)';

/** The 22 queries, over views with the tables' names. Their constants differ from round to round. */
export function tpchQueries(round) {
  const day = `DATE '${new Date(Date.UTC(1993, 0, 1 + 17 * round)).toISOString().slice(0, 10)}'`;
  const within = (column, months) => `${column} >= ${day} AND ${column} < ${day} + INTERVAL ${months} MONTH`;
  const [nation, other] = [round, round + 7].map((key) => `'nation ${key % 25}'`);
  const [region, brand] = [`'region ${round % 5}'`, `'brand ${round % 25}'`];
  const suppliersOfRegion = `s_suppkey = ps_suppkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
    AND r_name = ${region}`;
  const stock = `FROM partsupp, supplier, nation
    WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = ${nation}`;
  const packed = (size, quantity) => `(p_partkey = l_partkey AND p_brand = ${brand} AND p_container LIKE '${size} %'
    AND l_quantity BETWEEN ${quantity} AND ${quantity + 10} AND p_size <= ${quantity + 5} AND l_shipmode = 'AIR')`;
  const inCountries = `substring(c_phone, 1, 2) IN ('13', '17', '23', '${10 + (round % 25)}')`;
  return [
    `SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(${REVENUE}), avg(l_quantity), count(*) FROM lineitem
     WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL ${60 + round} DAY GROUP BY ALL ORDER BY ALL`,
    `SELECT s_acctbal, s_name, n_name, p_partkey FROM part, supplier, partsupp, nation, region
     WHERE p_partkey = ps_partkey AND p_size = ${1 + (round % 50)} AND p_type LIKE '%BRASS' AND ${suppliersOfRegion}
       AND ps_supplycost = (SELECT min(ps_supplycost) FROM partsupp, supplier, nation, region
         WHERE p_partkey = ps_partkey AND ${suppliersOfRegion})
     ORDER BY s_acctbal DESC, s_name, p_partkey LIMIT 100`,
    `SELECT l_orderkey, sum(${REVENUE}) AS revenue, o_orderdate FROM customer, orders, lineitem
     WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey AND o_orderdate < ${day}
       AND l_shipdate > ${day} GROUP BY ALL ORDER BY revenue DESC, l_orderkey LIMIT 10`,
    `SELECT o_orderpriority, count(*) FROM orders WHERE ${within('o_orderdate', 3)}
       AND EXISTS (FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate) GROUP BY 1 ORDER BY 1`,
    `SELECT n_name, sum(${REVENUE}) AS revenue FROM customer, orders, lineitem, supplier, nation, region
     WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey AND c_nationkey = s_nationkey
       AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = ${region}
       AND ${within('o_orderdate', 12)} GROUP BY 1 ORDER BY 2 DESC`,
    `SELECT sum(l_extendedprice * l_discount) FROM lineitem
     WHERE ${within('l_shipdate', 12)} AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24`,
    `SELECT seller, buyer, year, sum(volume) FROM (
       SELECT a.n_name AS seller, b.n_name AS buyer, extract(year FROM l_shipdate) AS year, ${REVENUE} AS volume
       FROM supplier, lineitem, orders, customer, nation a, nation b
       WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey AND s_nationkey = a.n_nationkey
         AND c_nationkey = b.n_nationkey AND ${within('l_shipdate', 24)}
         AND (a.n_name = ${nation} AND b.n_name = ${other} OR a.n_name = ${other} AND b.n_name = ${nation}))
     GROUP BY ALL ORDER BY ALL`,
    `SELECT year, sum(CASE WHEN seller = ${nation} THEN volume ELSE 0 END) / sum(volume) FROM (
       SELECT extract(year FROM o_orderdate) AS year, ${REVENUE} AS volume, b.n_name AS seller
       FROM part, supplier, lineitem, orders, customer, nation a, nation b, region
       WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey AND o_custkey = c_custkey
         AND c_nationkey = a.n_nationkey AND a.n_regionkey = r_regionkey AND r_name = ${region}
         AND s_nationkey = b.n_nationkey AND ${within('o_orderdate', 24)} AND p_type = 'PLAIN STEEL')
     GROUP BY 1 ORDER BY 1`,
    `SELECT n_name, extract(year FROM o_orderdate), sum(${REVENUE} - ps_supplycost * l_quantity)
     FROM part, supplier, lineitem, partsupp, orders, nation
     WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey AND p_partkey = l_partkey
       AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey AND p_name LIKE '%${round % 2 ? 'green' : 'blue'}%'
     GROUP BY 1, 2 ORDER BY 1, 2 DESC`,
    `SELECT c_custkey, c_name, sum(${REVENUE}) AS revenue, n_name FROM customer, orders, lineitem, nation
     WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND ${within('o_orderdate', 3)} AND l_returnflag = 'R'
       AND c_nationkey = n_nationkey GROUP BY ALL ORDER BY revenue DESC, c_custkey LIMIT 20`,
    `SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS worth ${stock} GROUP BY 1
     HAVING worth > (SELECT sum(ps_supplycost * ps_availqty) * 0.004 ${stock}) ORDER BY 2 DESC`,
    `SELECT l_shipmode, sum(CASE WHEN o_orderpriority <= 2 THEN 1 ELSE 0 END), count(*) FROM orders, lineitem
     WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
       AND l_shipdate < l_commitdate AND ${within('l_receiptdate', 12)} GROUP BY 1 ORDER BY 1`,
    `SELECT placed, count(*) FROM (
       SELECT c_custkey, count(o_orderkey) AS placed FROM customer LEFT JOIN orders
       ON c_custkey = o_custkey AND o_comment NOT LIKE '%${round % 2 ? 'special' : 'even'}%s%' GROUP BY 1)
     GROUP BY 1 ORDER BY 2 DESC, 1 DESC`,
    `SELECT 100 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN ${REVENUE} ELSE 0 END) / sum(${REVENUE}) FROM lineitem, part
     WHERE l_partkey = p_partkey AND ${within('l_shipdate', 1)}`,
    `WITH earned AS (SELECT l_suppkey, sum(${REVENUE}) AS total FROM lineitem WHERE ${within('l_shipdate', 3)} GROUP BY 1)
     SELECT s_suppkey, s_name, total FROM supplier, earned
     WHERE s_suppkey = l_suppkey AND total = (SELECT max(total) FROM earned) ORDER BY 1`,
    `SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) FROM partsupp, part
     WHERE p_partkey = ps_partkey AND p_brand <> ${brand} AND p_type NOT LIKE 'PROMO%' AND p_size IN (3, 9, 14, 23, 45)
       AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
     GROUP BY ALL ORDER BY 4 DESC, 1, 2, 3`,
    `SELECT sum(l_extendedprice) / 7 FROM lineitem, part
     WHERE p_partkey = l_partkey AND p_brand = ${brand} AND p_container = 'MED BOX'
       AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey)`,
    `SELECT c_name, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity) FROM customer, orders, lineitem
     WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > ${180 + (round % 5)})
       AND c_custkey = o_custkey AND o_orderkey = l_orderkey GROUP BY ALL ORDER BY o_totalprice DESC, 2 LIMIT 100`,
    `SELECT sum(${REVENUE}) FROM lineitem, part WHERE ${packed('SM', 1)} OR ${packed('MED', 10)} OR ${packed('LG', 20)}`,
    `SELECT s_name FROM supplier, nation WHERE s_nationkey = n_nationkey AND n_name = ${nation} AND s_suppkey IN (
       SELECT ps_suppkey FROM partsupp WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
         AND ps_availqty > (SELECT 0.5 * sum(l_quantity) FROM lineitem
           WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey AND ${within('l_shipdate', 12)})) ORDER BY 1`,
    `SELECT s_name, count(*) FROM supplier, lineitem a, orders, nation
     WHERE s_suppkey = a.l_suppkey AND o_orderkey = a.l_orderkey AND o_orderstatus = 'F'
       AND a.l_receiptdate > a.l_commitdate AND s_nationkey = n_nationkey AND n_name = ${nation}
       AND EXISTS (FROM lineitem b WHERE b.l_orderkey = a.l_orderkey AND b.l_suppkey <> a.l_suppkey)
       AND NOT EXISTS (FROM lineitem c WHERE c.l_orderkey = a.l_orderkey AND c.l_suppkey <> a.l_suppkey
         AND c.l_receiptdate > c.l_commitdate) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100`,
    `SELECT substring(c_phone, 1, 2), count(*), sum(c_acctbal) FROM customer
     WHERE ${inCountries} AND c_acctbal > (SELECT avg(c_acctbal) FROM customer WHERE c_acctbal > 0 AND ${inCountries})
       AND NOT EXISTS (FROM orders WHERE o_custkey = c_custkey) GROUP BY 1 ORDER BY 1`,
  ];
}
