"""lakeskip's Spark application. It serves requests, one JSON line each, until the caller hangs up.

The SQL comes from the caller. Executors run Python only for array views.
"""

import json
import os
import socket
import sys
import threading
from urllib.parse import unquote, urlsplit

from pyspark.sql import SparkSession, functions

spark = SparkSession.builder.getOrCreate()
context = spark.sparkContext
hadoop = context._jvm.org.apache.hadoop.fs


def locate(text):
    path = hadoop.Path(text)
    system = path.getFileSystem(context._jsc.hadoopConfiguration())
    # Hadoop's local file system would leave a checksum file beside each of ours.
    return (system.getRawFileSystem() if system.getUri().getScheme() == "file" else system), path


def configure(settings):
    for name, value in settings.items():
        spark.conf.set(name, value)


def read(view, format, schema, options, paths, metadata=False):
    frame = spark.read.format(format).schema(schema).options(**options).load(paths)
    (frame.select("*", "_metadata") if metadata else frame).createOrReplaceTempView(view)
    if metadata:
        return [[uri, unquote(urlsplit(uri).netloc + urlsplit(uri).path)] for uri in frame.inputFiles()]


def sql(text):
    return [[None if cell is None else str(cell) for cell in row] for row in spark.sql(text).collect()]


def write(text, folder, options, by_position=False):
    """Stores a query's rows as Parquet. Only files that a task committed are listed."""
    frame = spark.sql(text)
    names = frame.columns
    if by_position:
        frame = frame.toDF(*[f"c{place}" for place in range(len(names))])
    frame.write.options(**options).parquet(folder)
    system, path = locate(folder)
    files = [status.getPath().getName() for status in system.listStatus(path)]
    return {"names": names, "files": [name for name in files if name.startswith("part-")]}


def digest(paths):
    files = spark.read.format("binaryFile").load(paths)
    rows = files.select("path", "length", functions.sha2("content", 256)).collect()
    return [list(row) for row in rows]


def move(moves):
    for source, target in moves:
        (here, old), (there, new) = locate(source), locate(target)
        there.mkdirs(new.getParent())
        if here.getUri().equals(there.getUri()):
            moved = here.rename(old, new)
        else:
            moved = hadoop.FileUtil.copy(here, old, there, new, True, context._jsc.hadoopConfiguration())
        if not moved:
            raise OSError(f"cannot move {source} to {target}")


def remove(folder):
    system, path = locate(folder)
    system.delete(path, True)


def join_group(group):
    """Runs on an executor. It has no effect but its result, so Spark may repeat it."""
    import tempfile

    try:
        import duckdb
    except ImportError:
        raise RuntimeError("array views need DuckDB on every Spark worker: pip install duckdb") from None
    with tempfile.TemporaryDirectory() as folder:
        config = {"autoinstall_known_extensions": False, "threads": group["threads"], "temp_directory": folder}
        with duckdb.connect(config=config) as connection:
            for name, content in group["tables"].items():
                path = os.path.join(folder, name)
                with open(path, "wb") as file:
                    file.write(content)
                connection.read_parquet(path).create_view(name)
            for statement in group["setup"]:
                connection.execute(statement)
            result = os.path.join(folder, "result")
            connection.sql(group["query"]).write_parquet(result)
        with open(result, "rb") as file:
            return file.read()


def join_groups(groups):
    """One partition for each group. A group's points are a broadcast of their own, which only its executor fetches."""

    def content(path):
        with open(path, "rb") as file:
            return file.read()

    threads = int(context.getConf().get("spark.task.cpus", "1"))
    shares = [
        context.broadcast({**group, "threads": threads, "tables": {k: content(v) for k, v in group["tables"].items()}})
        for group in groups
    ]
    results = context.parallelize(range(len(shares)), len(shares)).map(lambda place: join_group(shares[place].value))
    for group, result in zip(groups, results.collect()):
        with open(group["result"], "wb") as file:
            file.write(result)


def describe(error):
    """The start of the message, and the root cause from among the stack traces."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    lines = [line for line in lines if not line.startswith("An error occurred while calling")] or [repr(error)]
    causes = [line for line in lines[1:] if line.startswith("Caused by") or "Error: " in line]
    return "\n".join(line[:600] for line in [lines[0], *causes[-1:]])


def serve(address, work_folder):
    operations = {call.__name__: call for call in (configure, read, sql, write, digest, move, remove, join_groups)}
    channel = socket.socket(socket.AF_UNIX)
    channel.connect(address)
    sending = threading.Lock()

    def answer(request):
        try:
            reply = {"value": operations[request["operation"]](**request["input"])}
        except Exception as error:
            reply = {"error": describe(error)}
        with sending:
            channel.sendall(json.dumps({"id": request["id"], **reply}).encode() + b"\n")

    # By default, listing takes a task for each file.
    listing = "spark.sql.sources.parallelPartitionDiscovery.parallelism"
    if not context.getConf().contains(listing):
        spark.conf.set(listing, str(max(8, context.defaultParallelism)))
    try:
        for line in channel.makefile("rb"):
            threading.Thread(target=answer, args=(json.loads(line),), daemon=True).start()
    finally:
        context.cancelAllJobs()
        remove(work_folder)
        spark.stop()


serve(*sys.argv[1:])
