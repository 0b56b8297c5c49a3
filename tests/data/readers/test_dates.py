import re

import numpy as np
import pandas as pd
import pytest

import jaxduel as jd

DAYS = np.array(["2024-02-01", "2024-03-25"], "datetime64[us]")


def log(*dates):
    return "winner;loser;Date\n" + "".join(f"x;y;{date}\n" for date in dates)


@pytest.mark.parametrize(
    ("dates", "date_format"),
    [
        (["2024-02-01", "2024-03-25"], None),
        (["2024/02/01", "2024/3/25"], None),
        (["20240201", "20240325"], None),
        (["2024-02-01T01:00:00+01:00", "2024-03-25 00:00Z"], None),
        (["01/02/2024", "25/03/2024"], None),
        (["2/1/2024", "3/25/2024"], None),
        (["2/1/24 12:00 AM", "3/25/24 12:00 AM"], None),
        (["01.02.2024 00:00", "25.03.2024 00:00"], None),
        (["1 Feb 2024", "25 MAR 2024"], None),
        (["February 1, 2024", "March 25, 2024"], None),
        (["1706745600", "1711324800,0"], None),
        (["1706745600000", "1711324800000"], None),
        (["202402010000", "202403250000"], None),
        (["20240201000000", "20240325000000"], None),
        (["Thu Feb 1 2024", "Mon Mar 25 2024"], None),
        (["45323", "45376"], "spreadsheet"),
        (["45323", "45376,0"], None),
        (["2024-02-01T00:00Z", "2024-03-25 02:00:00+02:00"], None),
        (["1706745600", "1711324800"], "unix"),
        (["2/1/24 12:00\u202fAM", "3/25/24 12:00\u202fAM"], None),
        (["01/02/2024 00:00", "25/03/2024  00:00"], None),
        (["01022024", "25032024"], "%d%m%Y"),
        (["24|32", "24|85"], "%y|%j"),
    ],
)
def test_every_spelling_gives_the_same_dates(read_text, dates, date_format):
    np.testing.assert_array_equal(read_text(log(*dates), date_format=date_format).dates, DAYS)


def test_times_of_day_are_kept(read_text):
    dates = read_text(log("3/25/2024 1:30 PM", "3/25/2024 1:30 AM", "2/1/2024 1:30 PM")).dates
    assert ((dates - DAYS[[1, 1, 0]]) / np.timedelta64(1, "h")).tolist() == [13.5, 1.5, 13.5]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_frame_may_hold_dates_already(zone):
    dates = pd.DatetimeIndex(DAYS)
    dates = dates.tz_localize("UTC").tz_convert(zone) if zone else dates.date
    frame = pd.DataFrame({"winner": "x", "loser": "y", "timestamp": dates})
    np.testing.assert_array_equal(jd.data.read(frame).dates, DAYS)


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 3.*ambiguous.*'%d/%m/%Y' or date_format='%m/%d/%Y'"),
        (["24-01-31", "24-01-30"], "row 2.*ambiguous"),
        (["25/03/2024", "03/25/2024"], "row 3.*'03/25/2024' is not a known date"),
        (["2024-01-01", ""], "row 3.*'' is not a known date; every row needs one"),
        (["2024-01-01", "today"], "row 3.*'today' is not a known date"),
        (["19754", "19807"], "row 2.*'spreadsheet'"),
        (["31/01/2024 10:00", "31/01/2024 10:00 PM"], "row 3.*not a known date"),
        (["1/31/99", "1/31/65"], "row 3.*century"),
        (["1200", "3500"], "row 2.*not a known date"),
        (["2024013115", "2024060109"], "row 2.*ambiguous.*'%Y%m%d%H' or date_format='unix'"),
        (["2401311530", "2406010900"], "row 2.*ambiguous"),
        (["202401311530", "202413010900"], "row 3.*not a known date"),
        (["310120241530", "150620240900"], "row 2.*not a known date"),
        (["1706745600", "17"], "row 3.*not a known date"),
    ],
)
def test_doubtful_dates_stop_only_those_who_ask_for_them(read_text, dates, message):
    with pytest.warns(UserWarning, match=f"{message}.*without its dates"):
        data = read_text(log(*dates))
    assert data.dates is None and len(data.score) == 2
    assert re.search(message, data.inspect()["date_fault"])
    with pytest.raises(ValueError, match=f"period.*{message}"):
        data.to_env(period="year", winner="borda")
    with pytest.raises(ValueError, match=message):
        read_text(log(*dates), columns={"date": "Date"})


@pytest.mark.filterwarnings("error")
def test_options_settle_the_order_of_day_and_month(read_text):
    text = log("01/02/2024")
    assert read_text(text, date_format="%d/%m/%Y").dates == [DAYS[0]]
    assert read_text(text, date_format="%m/%d/%Y").dates == [np.datetime64("2024-01-02")]
    assert read_text(text, columns={"date": None}).dates is None
    for date_format, message in [
        ("%Y", "row 2.*does not fit"),
        ("%Q", "not valid"),
        ("mixed", "%"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_text(text, date_format=date_format)


def test_digits_are_a_calendars_before_they_are_unix_time(read_text):
    dates = read_text("date,winner,loser\n202401311530,ash,oak\n202406010900,oak,ash").dates
    assert dates.astype("datetime64[m]").astype(str).tolist() == [
        "2024-01-31T15:30",
        "2024-06-01T09:00",
    ]


def timed(*times, name="time"):
    return f"date,{name},winner,loser\n" + "".join(f"2024-03-01,{t},ash,oak\n" for t in times)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        (timed("18:00", "09:00"), [1, 0]),
        (timed("6:00 PM", "9:00:30", "9:00"), [2, 1, 0]),
        (timed("2024-03-01T18:00", "2024-03-01T09:00", name="timestamp"), [1, 0]),
        (timed(1709316000, 1709283600, name="tstamp"), [1, 0]),
        (timed("18:00", "09:00") + "2024-02-01,,oak,ash", [2, 1, 0]),
        (timed("1800", "0900", "0130"), [2, 1, 0]),
        (timed("18.00", "09.30", name="Time (UTC)"), [1, 0]),
        (timed("6pm", "9:15AM", "9 am", name="match_time"), [2, 1, 0]),
        (timed(18, 9, name="hour"), [1, 0]),
        (timed(3.5, 1.25), [0, 1]),  # how long it took
        (timed(1800, 975), [0, 1]),
        (timed("18:00", "09:00", name="response_time"), [0, 1]),
        ("winner,loser\nx,y\ny,x", [0, 1]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_column_of_times_orders_each_day(read_text, text, order):
    assert read_text(text).time_order().tolist() == order


@pytest.mark.filterwarnings("error")
def test_dates_are_found_under_their_usual_names(read_text):
    for name in ("tourney_date", "Date (UTC)", "UTCDate", "played_at", "start_time", "day", "ts"):
        text = log("2024-03-25", "2024-02-01").replace("Date", name)
        assert read_text(text).time_order().tolist() == [1, 0]
    for name, cell in [("day", "Monday"), ("start_time", "18:00"), ("birth_date", "1990-01-01")]:
        assert read_text(log(cell).replace("Date", name)).dates is None
    frame = pd.DataFrame({"winner": "x", "loser": "y"}, index=DAYS)
    np.testing.assert_array_equal(jd.data.read(frame).dates, DAYS)


@pytest.mark.filterwarnings("ignore:.*without its")
def test_an_order_is_refused_only_if_the_dates_leave_it_open(read_text):
    assert read_text(log("01/06/2024", "01/01/2024")).time_order().tolist() == [1, 0]
    for text, message in [
        (log("01/06/2024", "02/01/2024"), "ambiguous; give date_format="),
        (log("2024-06-01", ""), "row 3.*not a known date"),
        (timed("18:00", "noon"), r"row 3.*'noon'.*columns=\{'time': None\}"),
        (timed("18:00 CET", "9:00 GMT"), "row 2.*not a time of day"),
        (timed(1800, 1200), r"time of day or a duration; give columns=\{'time': 'time'\}"),
        (log(2024, 2023), "row 2.*not a known date"),
        (timed("18:00", ""), "row 3.*not a time of day"),
    ]:
        with pytest.raises(ValueError, match=f"order of the duels is not known.*{message}"):
            read_text(text).time_order()
        assert read_text(text, columns={"date": None}).time_order().tolist() == [0, 1]
    assert read_text(timed(1800, 1200), columns={"time": "time"}).time_order().tolist() == [1, 0]
    assert read_text("time,winner,loser\n1,x,y\n2,y,x").time_order().tolist() == [0, 1]
    assert read_text(timed("18:00", "noon")).dates.tolist()[0].day == 1


@pytest.mark.filterwarnings("error")
def test_football_data_puts_the_day_first(read_text):
    text = "Div,Date,Time,HomeTeam,AwayTeam,FTHG,FTAG,FTR\nE0,10/08/18,20:00,ash,oak,2,1,H\n"
    assert read_text(text).dates == [np.datetime64("2018-08-10T20:00")]
