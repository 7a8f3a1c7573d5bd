"""More libraries, measured as `real_steps` measures its own."""

from bench import real_steps

STEPS = {
    "numpy": (["numpy"], "import numpy\nresult = float(numpy.arange(12.0).reshape(3, 4).std())", None),
    "httpx": (["httpx"], "import httpx\nresult = str(httpx.URL('http://127.0.0.1/a', params={'b': 1}))", None),
    "boto3": (["boto3"], "import boto3\nresult = boto3.Session(region_name='eu-west-1').region_name", None),
    "sqlalchemy": (
        ["sqlalchemy"],
        "import sqlalchemy as s\nwith s.create_engine('sqlite://').connect() as c:\n"
        "    result = c.scalar(s.text('select 6 * 7'))",
        None,
    ),
    "duckdb": (["duckdb"], "import duckdb\nresult = duckdb.sql('select 6 * 7').fetchall()[0][0]", None),
    "polars": (["polars"], "import polars\nresult = polars.DataFrame({'a': [1, 2]})['a'].sum()", None),
    "scikit-learn": (
        ["scikit-learn"],
        "from sklearn.linear_model import LinearRegression\n"
        "result = round(float(LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).coef_[0]), 6)",
        None,
    ),
    "matplotlib": (
        ["matplotlib"],
        "import matplotlib.pyplot as plt\nresult = plt.subplots()[1].plot([1, 3, 2])[0].get_color()",
        None,
    ),
}


def main():
    real_steps.main(STEPS)
