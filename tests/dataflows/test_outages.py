import socket

import psutil

from devtools.kafka import Broker
from headrace.dataflows import Job
from tests.support.kafka import Kafka
from tests.support.project import counts, wait_for


def test_a_pending_record_that_has_expired_becomes_a_letter_with_its_place(project, kafka):
    kafka.create(kafka.source)
    kafka.send({"n": n} for n in range(10))
    source = """
        def step(doc):
            if doc.data["n"] == 3:
                raise Retry
    """
    process = project.job(**kafka.job()).step(source, retry={"delay": "1m"}).start()
    wait_for(lambda: project.progress() == 10)
    assert project.finish(process)["pending"] == 1

    kafka.trim(kafka.source, 10)
    assert project.run() == {"dead_lettered": 1}
    ((letter, facts),) = kafka.letters()
    assert (letter.value(), facts["offset"]) == (None, "3")
    status = project.status()
    assert (status["read"], status["pending"], status["lag"]) == (10, 0, 0)


def test_workers_that_die_while_the_broker_is_away_start_again_when_it_is_back(project):
    with Broker(small=True) as broker:
        kafka = Kafka(broker.address, "away")
        kafka.create(kafka.source)
        kafka.send({"n": n} for n in range(10))
        process = project.job(**kafka.job()).start()
        wait_for(lambda: project.progress() == 10)

        broker.kill()
        (worker,) = psutil.Process(process.pid).children()
        worker.kill()
        wait_for(lambda: "Paused by Kafka" in process.log.read_text(), seconds=90)
        broker.start()
        kafka.send({"n": n} for n in range(20))
        wait_for(lambda: "Resumed" in process.log.read_text(), seconds=90)
        wait_for(lambda: project.progress() == 30, seconds=90)
        project.finish(process)
        assert kafka.read() == [{"n": n} for n in range(20)]


def test_a_job_that_waits_for_a_schema_registry_stops_when_told(project, kafka):
    kafka.create(kafka.source)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        job = kafka.job()
        registry = f"http://127.0.0.1:{closed.getsockname()[1]}"
        job["destinations"][0] |= {"format": "avro", "schema_registry": registry}
        process = project.job(**job).start()
        wait_for(lambda: "Paused by the subject" in process.log.read_text())
        assert not project.finish(process)["complete"]
    assert "did not drain in time" not in process.log.read_text()


def test_an_endless_job_does_not_take_its_first_record_for_bad_unseen(project, kafka):
    kafka.create(kafka.source)
    kafka.send([{"n": 0}])
    source = """
        def step(doc):
            if not os.path.exists("up"):
                raise Retry
    """
    process = project.job(**kafka.job()).step(source, retry={"delay": 0}).start()
    wait_for(lambda: "likely outage" in process.log.read_text())
    (project.folder / "up").touch()
    wait_for(kafka.read)
    assert counts(project.finish(process)) == {"delivered": 1}


def test_a_topic_made_for_dead_letters_keeps_them(project, kafka):
    kafka.create(kafka.source)
    job = Job.from_yaml(project.job(**kafka.job()).file)
    project.run()
    cluster = job.connect()[0].kafka
    assert cluster.configs(kafka.dead)["retention.ms"] == "-1"
    assert cluster.configs(kafka.out)["retention.ms"] != "-1"
