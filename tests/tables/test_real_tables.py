import numpy as np
import polars as pl
import pytest

from foldwise.core.errors import InputError
from foldwise.tables.deciding.leaks import find_leaks
from foldwise.tables.deciding.roles import decide_schema
from foldwise.tables.deciding.structure import find_structure
from foldwise.tables.files.read import read_table

# File, target, shape, and the sizes of the classes in order (None for regression).
TABLES = [
    ("tables/AmesHousing.txt", "SalePrice", (2930, 82), None),
    ("tables/ENB2012_data.xlsx", "Y1", (768, 10), None),
    ("tables/adult.data", "column_15", (32561, 15), [24720, 7841]),
    ("tables/adult.test", "column_15", (16281, 15), [12435, 3846]),
    ("tables/bank-additional.csv", "y", (4119, 21), [3668, 451]),
    ("tables/bike_hour.csv", "cnt", (17379, 17), None),
    ("tables/california_housing.csv", "median_house_value", (20640, 10), None),
    ("tables/emotions.arff", "angry-aggresive", (593, 78), [404, 189]),
    ("tables/gasoline.csv", "octane", (60, 403), None),
    ("tables/hypothyroid.arff", "Class", (3772, 30), [194, 3481, 95, 2]),
    ("tables/musk_clean1.data", "column_169", (476, 169), [269, 207]),
    ("tables/parkinsons_updrs.data", "total_UPDRS", (5875, 22), None),
    ("tables/penguins.csv", "species", (344, 8), [152, 68, 124]),
    ("tables/penguins_raw.csv", "Species", (344, 17), [152, 68, 124]),
    ("tables/titanic3.csv", "survived", (1309, 14), [809, 500]),
    ("tables/winequality-red.csv", "quality", (1599, 12), [10, 53, 681, 638, 199, 18]),
    ("tables/winequality-white.csv", "quality", (4898, 12), [20, 163, 1457, 2198, 880, 175, 5]),
    ("textbook/Auto.data", "mpg", (397, 9), None),
    ("textbook/SAheart.data", "chd", (462, 11), [302, 160]),
    ("textbook/prostate.data", "lpsa", (97, 11), None),
]
RELATED = {
    "tables/bike_hour.csv": ("time", "dteday"),
    "tables/musk_clean1.data": ("grouped", "column_1"),
    "tables/parkinsons_updrs.data": ("grouped", "subject#"),
    "textbook/Auto.data": ("time", "year"),
}
LEAKS = {
    "tables/bike_hour.csv": [("casual", "registered")],
    "tables/musk_clean1.data": [("column_1",)],
    "tables/titanic3.csv": [("boat",), ("body",)],
}


@pytest.mark.parametrize(("file", "target", "shape", "sizes"), TABLES, ids=[entry[0] for entry in TABLES])
def test_a_real_table_is_read_as_its_source_describes_it(shared, file, target, shape, sizes):
    table = read_table(shared / "data" / file)
    schema = decide_schema(table, target)
    assert table.frame.shape == shape
    assert (schema.classes and np.bincount(schema.labels(table).astype(int)).tolist()) == sizes
    np.testing.assert_array_equal(
        schema.matrix(read_table(shared / "data" / file, like=schema)), schema.matrix(table)
    )


@pytest.mark.parametrize(("file", "target"), [entry[:2] for entry in TABLES])
def test_folds_and_leaks_of_a_real_table_do_not_depend_on_its_names(shared, file, target):
    table = read_table(shared / "data" / file)
    ids = [name for name, role in decide_schema(table, target).roles.items() if role == "id"]
    frame = table.frame.drop(ids)
    own = {f"v{at}": name for at, name in enumerate(frame.columns)}
    if file == "textbook/Auto.data":  # 70 to 82 could be any count
        own["year"] = own.pop("v6")
    alias = {name: alias for alias, name in own.items()}
    table = read_table(pl.DataFrame([cells.alias(alias[cells.name]) for cells in frame]))
    schema = decide_schema(table, alias[target])
    found = find_structure(table, schema)
    assert (found.kind, own.get(found.column)) == RELATED.get(file, ("independent", None))
    assert [tuple(map(own.get, leak.columns)) for leak in find_leaks(table, schema)] == LEAKS.get(file, [])


def test_the_ids_of_ames_are_left_out(shared):
    table = read_table(shared / "data/tables/AmesHousing.txt")
    schema = decide_schema(table, "SalePrice")
    assert [name for name, role in schema.roles.items() if role == "id"] == ["Order", "PID"]
    assert find_structure(table, schema).kind == "independent"


def test_a_model_of_adult_data_reads_the_labels_of_adult_test(shared):
    schema = decide_schema(read_table(shared / "data/tables/adult.data"), "column_15")
    table = read_table(shared / "data/tables/adult.test", like=schema)
    assert schema.labels(table).sum() == 3846
    assert np.isnan(schema.matrix(table)).any(axis=1).sum() == 1221


def test_reviews_with_literal_quotes_keep_every_row(shared):
    frame = read_table(shared / "data/tables/amazon_cells_labelled.txt").frame
    assert (frame.shape, frame["column_2"].sum()) == ((1000, 2), 500)


def test_the_damaged_traffic_table_is_refused_with_its_cause(shared):
    with pytest.raises(InputError, match=r"decimal commas split .* 'Slowness in traffic \(%\)' is 4"):
        read_table(shared / "data/tables/sao_paulo_traffic_damaged.csv")
