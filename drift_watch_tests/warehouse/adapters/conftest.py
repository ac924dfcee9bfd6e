import os
import sys

import pytest

from drift_watch_tests.warehouse.adapters.backends import Postgres, Snowflake, Spark


@pytest.fixture
def postgres(new_database):
    return Postgres(new_database())


@pytest.fixture(scope="session")
def spark_session(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "2g",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def spark(spark_session, tmp_path):
    spark_session.sql(f"create database {(name := f'test_{os.urandom(4).hex()}')}")
    spark_session.catalog.setCurrentDatabase(name)
    return Spark(spark_session, tmp_path)


@pytest.fixture
def snowflake(tmp_path):
    import fakesnow
    import snowflake.connector

    with fakesnow.patch(), snowflake.connector.connect(database="db", schema="raw") as connection:
        yield Snowflake(connection, tmp_path)


@pytest.fixture(
    params=[
        pytest.param(name, marks=getattr(pytest.mark, name))
        for name in ("postgres", "spark", "snowflake")
    ]
)
def backend(request):
    return request.getfixturevalue(request.param)
