"""PySpark's RDD API on mrfast: change `pyspark` to `mrfast.spark` in a program's imports."""

from mrfast.spark.accumulators import Accumulator, AccumulatorParam
from mrfast.spark.broadcast import Broadcast
from mrfast.spark.conf import SparkConf
from mrfast.spark.context import SparkContext
from mrfast.spark.files import SparkFiles
from mrfast.spark.rdd import RDD
from mrfast.spark.sql import SparkSession
from mrfast.spark.storagelevel import StorageLevel

__all__ = [
    "RDD",
    "Accumulator",
    "AccumulatorParam",
    "Broadcast",
    "SparkConf",
    "SparkContext",
    "SparkFiles",
    "SparkSession",
    "StorageLevel",
]
