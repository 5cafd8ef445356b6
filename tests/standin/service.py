"""Accounts, jobs and batches."""

import base64
import json
import math
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta
from http.server import ThreadingHTTPServer

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import ParamsModel, QuantumProgramResultModel

from tests.standin.clock import SkippingClock
from tests.standin.device import check, read_qubits, snapshot
from tests.standin.http import Handler, error
from tests.standin.sampling import sample
from tests.standin.timing import STAGE_SECONDS, schedule, timing_table

TOKEN = "made-up-api-key"
CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/made-up-account:made-up-instance::"
PAID_CRN = CRN.replace("made-up-instance", "made-up-paid-instance")
LIVE = ("Queued", "Running")


class StandIn(ThreadingHTTPServer):
    """Set the attributes below to bring about a fault; read `jobs` to see what was submitted."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.jobs, self.batches, self.lock, self.rng = {}, {}, threading.RLock(), np.random.default_rng(0)
        self.clock, self.closing, self.hanging = SkippingClock(), threading.Event(), threading.Event()
        self.queues = {"ibm_kingston": 5, "ibm_fez": 9, "ibm_miami": 0, "ibm_hanoi": 30}
        self.instances = {CRN: ("stand-in", "free")}
        self.post_faults = []  # for the next POST /jobs: (how many jobs it makes anyway, HTTP status or "drop")
        self.endings = []  # for the next jobs: (status, reason code, reason), or None to succeed
        self.broken = {}  # "GET /jobs/{id}" -> an HTTP status, or "hang"
        self.leak = "the test"  # goes into the text of those faults
        self.hold = False  # keep every job in the queue
        self.hidden_listings = 0  # how many listings still come back empty
        self.on_request = lambda route: None
        self.on_accept = lambda job: None  # called before the client hears the job's id
        self.jobs_per_minute, self.refusals_for_rate = 5, 0
        self.seconds_used = 0  # of 600
        self.usage_units = {"seconds", "metric", "resource units"}  # the forms in which usage is reported
        self.newest_qpy = 17  # a job in a later format waits in the queue, and then fails
        self.batch_seconds, self.seconds_between_jobs = 600, 0  # a batch's life, and others' use of the device
        self.calibration_changes = lambda properties: properties
        self.earlier_calibrations = []  # for the next requests with a date: such a change, or None to fail
        self.readout_error = 0.0  # flips returned bits. No calibration tells of this, or of the faults below
        self.decay_error = 0.0  # turns returned 1s into 0s
        self.misreads = {}  # qubit -> the chances that it reads a 0 wrong, and a 1; it does not reach conditionals
        self.detunings = {}  # qubit -> the hertz at which it precesses while it waits
        self.ignored = set()  # instructions that silently do nothing, such as "reset" or "if_else"
        self.refused = set()  # instructions that the device lists, and then fails a job for
        self.reversed_bits = False  # return each register back to front
        self.stage_seconds = STAGE_SECONDS  # what a stage of `if` blocks costs beyond its gates
        self.dephased = False  # every two-qubit gate loses all coherence, so nothing is ever entangled
        self.tamper = lambda bits, qubits: bits  # changes returned bits; it does not reach conditionals
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.005}, daemon=True).start()

    def server_bind(self):  # the base class would look the address up in DNS
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def env(self):
        """What a bare QiskitRuntimeService() needs to reach this server and no other host."""
        base = f"http://127.0.0.1:{self.server_address[1]}"
        return {
            "QISKIT_IBM_TOKEN": TOKEN,
            "QISKIT_IBM_INSTANCE": CRN,
            "QISKIT_IBM_URL": f"{base}/experimental/api/v1",
            "IAM_URL": f"{base}/iam",
            "GLOBAL_SEARCH_URL": f"{base}/search",
            "GLOBAL_CATALOG_URL": f"{base}/catalog",
            "IBM_CREDENTIALS_FILE": "/dev/null",
            "NO_PROXY": "127.0.0.1",
        }

    @property
    def statuses(self):
        return [job["state"]["status"] for job in self.jobs.values()]

    @staticmethod
    def circuits(job):
        return ParamsModel.model_validate(job["params"]).quantum_program.circuits.to_python()

    def execute(self, job):
        sent = ParamsModel.model_validate(job["params"]).quantum_program
        circuits, shots = sent.circuits.to_python(), sent.shots
        if sent.circuits.qpy_version > self.newest_qpy:
            raise ValueError(f"QPY version {sent.circuits.qpy_version} is not supported")
        if len(circuits) * shots > 10_000_000:
            raise ValueError("more than 10 million executions")
        if sum(circuit.count_ops().get("if_else", 0) for circuit in circuits) > 2400:
            raise ValueError("too many broadcasts")
        conf, rest = snapshot(job["backend"], "conf"), job["params"]["options"].get("rep_delay")
        rest = conf["default_rep_delay"] * 1e-6 if rest is None else rest
        if not conf["rep_delay_range"][0] <= round(rest * 1e6, 6) <= conf["rep_delay_range"][1]:
            raise ValueError("rep_delay is out of the device's range")
        data, seconds = [], 0.0
        for circuit in circuits:
            check(circuit, job["backend"])
            if names := self.refused & circuit.count_ops().keys():
                raise ValueError(f"the instruction {min(names)} is not supported")
            starts, length = schedule(circuit, self.stage_seconds)
            bits = sample(circuit, starts, shots, self)
            if self.decay_error or self.readout_error:
                bits &= self.rng.random(bits.shape) >= self.decay_error
                bits ^= self.rng.random(bits.shape) < self.readout_error
            bits = self.tamper(bits, read_qubits(circuit))
            order = reversed if self.reversed_bits else iter
            registers = {r.name: bits[:, [circuit.find_bit(bit).index for bit in order(r)]] for r in circuit.cregs}
            results = {name: CompressedTensorModel.from_numpy(array) for name, array in registers.items()}
            wanted = job["params"]["options"]["scheduler_timing"]
            timing = timing_table(circuit, starts, length, conf["dt"] * 1e-9) if wanted else None
            data.append({"results": results, "metadata": {"scheduler_timing": timing}})
            seconds += shots * (rest + 10e-6 + length)
        job["_execution_seconds"] = seconds
        needed = math.ceil((2.7 if job["backend"] == "ibm_phoenix" else 1.7) + job["_execution_seconds"])
        job["_seconds"] = min(needed, job.get("cost") or needed)
        self.seconds_used += job["_seconds"]
        if job["_seconds"] < needed:
            raise TimeoutError
        passed_on = {"passthrough_data": sent.passthrough_data, "semantic_role": sent.semantic_role}
        return QuantumProgramResultModel(data=data, metadata={"chunk_timing": []}, **passed_on).model_dump_json()

    def advance(self, job):
        """One step for each status request: queued, running, ended."""
        if self.hold or job["state"]["status"] not in LIVE:
            return
        if job["state"]["status"] == "Queued":
            job["state"] = {"status": "Running"}
            if batch := self.batches.get(job.get("session_id")):
                if batch["_age"] >= self.batch_seconds:
                    job["state"] = {"status": "Failed", "reason_code": 1217, "reason": "the batch has expired"}
                batch["_age"] += self.seconds_between_jobs
        elif job["_ending"]:
            job["state"] = dict(zip(("status", "reason_code", "reason"), job["_ending"], strict=True))
        else:
            try:
                job["_result"], job["state"] = self.execute(job), {"status": "Completed"}
            except TimeoutError:
                job["state"] = {"status": "Cancelled", "reason_code": 1305, "reason": "Ran too long"}
            except Exception as refusal:  # never leave the job Running and drop the connection
                job["state"] = {"status": "Failed", "reason_code": 1517, "reason": str(refusal)}

    def submit(self, body, instance):
        if sum(self.clock.now() - job["_at"] < 60 for job in self.jobs.values()) >= self.jobs_per_minute:
            self.refusals_for_rate += 1
            return error(429, "too many jobs this minute")
        if (batch := body.get("session_id")) and not self.batches[batch]["accepting_jobs"]:
            return error(400, "the batch is closed", 1217)
        if len(tags := body.get("tags", [])) > 8 or any(len(tag) > 86 for tag in tags):
            return error(400, "at most 8 tags of at most 86 characters")
        copies, fault = self.post_faults.pop(0) if self.post_faults else (1, None)
        for _ in range(copies):
            key = uuid.uuid4().hex[:20]
            self.jobs[key] = body | {
                "id": key,
                "program": {"id": body["program_id"]},
                "created": datetime.now(UTC).isoformat(),
                "state": {"status": "Queued"},
                "_instance": instance,
                "_at": self.clock.now(),
                "_seconds": 0,
                "_result": "",
                "_ending": self.endings.pop(0) if self.endings else None,
            }
            self.on_accept(self.jobs[key])
        if fault:
            return (fault, None) if fault == "drop" else error(fault, "injected fault")
        return 200, {"id": key, "backend": body["backend"]}

    def route(self, route, key, query, body, instance):
        if " /jobs" in route:
            return self.job_route(route, key, query, body, instance)
        match route:
            case "POST /iam/identity/token":
                return sign_in(body)
            case "POST /search/v3/resources/search":
                doc = {"extensions": {"backends": list(self.queues)}}
                items = [
                    {"crn": crn, "name": name, "service_plan_unique_id": pricing, "tags": [], "doc": doc}
                    for crn, (name, pricing) in self.instances.items()
                ]
                return 200, {"items": items}
            case "GET /catalog/{id}":
                plan = {"en": {"display_name": "Open" if key == "free" else "Pay-as-you-go"}}
                return 200, {"overview_ui": plan, "metadata": {"pricing": {"type": key}}}
            case "GET /backends":
                return 200, {"devices": [{"name": name, "status": {"name": "online"}} for name in self.queues]}
            case "GET /backends/{id}/configuration":
                return 200, snapshot(key, "conf")
            case "GET /backends/{id}/properties" if is_over_a_day_ago(query.get("updated_before")):
                change = self.earlier_calibrations.pop(0) if self.earlier_calibrations else None
                return (200, change(snapshot(key, "props"))) if change else error(404, "no such calibration")
            case "GET /backends/{id}/properties":
                return 200, self.calibration_changes(snapshot(key, "props"))
            case "GET /backends/{id}/status":
                queue = self.queues[key]
                return 200, {"state": queue is not None, "status": "active", "length_queue": queue or 0}
            case "GET /instances/usage":
                return 200, instance_usage(self.seconds_used, self.usage_units)
            case "POST /sessions" if body["mode"] != "batch":
                return error(400, "the Open plan has no dedicated mode", 1352)
            case "POST /sessions":
                key = str(uuid.uuid4())
                self.batches[key] = {"id": key, "mode": "batch", "state": "open", "accepting_jobs": True, "_age": 0}
                return 200, self.batches[key]
            case "PATCH /sessions/{id}":
                self.batches[key].update(body)
                return 204, ""
        return error(404, f"no route {route}")

    def job_route(self, route, key, query, body, instance):
        def view(job):
            return {name: value for name, value in job.items() if name[0] != "_" and name != "params"}

        visible = {id_: job for id_, job in self.jobs.items() if job["_instance"] == instance}
        job = visible.get(key)
        match route:
            case "POST /jobs":
                return self.submit(body, instance)
            case "GET /jobs":
                found = [job for job in visible.values() if set(query.get("tags", [])) <= set(job.get("tags", []))]
                if self.hidden_listings:
                    found, self.hidden_listings = [], self.hidden_listings - 1
                offset, limit = int(query.get("offset", [0])[0]), min(int(query.get("limit", [200])[0]), 200)
                return 200, {"jobs": [view(job) for job in found[::-1][offset : offset + limit]], "count": len(found)}
            case "GET /jobs/{id}" if job:
                self.advance(job)
                return 200, view(job)
            case "GET /jobs/{id}/results" if job:
                return 200 if job["_result"] else 204, job["_result"]
            case "GET /jobs/{id}/metrics" if job:
                return 200, metrics(job, self.usage_units)
            case "POST /jobs/{id}/cancel" if job:
                if job["state"]["status"] not in LIVE:
                    return error(409, "the job has ended")
                job["state"] = {"status": "Cancelled"}
                return 204, ""
        return error(404, "not found")


def is_over_a_day_ago(moment):
    """A job's own calibration is asked for by a date too, but by a recent one."""
    if not moment:
        return False
    return datetime.now(UTC) - datetime.fromisoformat(moment[0]).astimezone(UTC) > timedelta(hours=23)


def instance_usage(seconds_used, units):
    usage = {"usage_limit_reached": seconds_used >= 600}
    if "seconds" in units:
        usage |= {"usage_limit_seconds": 600, "usage_consumed_seconds": seconds_used}
    if "resource units" in units:
        usage |= {"usage_limit_ru": 10, "usage_consumed_ru": seconds_used / 60}
    return usage


def metrics(job, units):
    usage = {"status": "pending" if job["state"]["status"] in LIVE else "complete"}
    charge = {"value": job["_seconds"] / 60, "unit": "resource_units"}
    if "seconds" in units:
        usage["qpu_charge_time_seconds"] = job["_seconds"]
    if "resource units" in units:
        usage |= charge
    if "metric" in units:
        usage["details"] = [charge | {"metric": {"id": "made-up-metric", "value": job["_seconds"]}}]
    reply = {"timestamps": dict.fromkeys(("created", "running", "finished"), job["created"]), "usage": usage}
    if "_execution_seconds" in job:
        reply["circuits_execution_time_ns"] = round(job["_execution_seconds"] * 1e9)
    return reply


def sign_in(body):
    if body.get("apikey") != [TOKEN]:
        return 400, {"errorCode": "BXNIM0415E", "errorMessage": "unknown API key"}
    now = int(time.time())
    parts = json.dumps({"alg": "HS256", "typ": "JWT"}), json.dumps({"iat": now, "exp": now + 3600}), "made-up"
    jwt = ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)
    return 200, {"access_token": jwt, "token_type": "Bearer", "expires_in": 3600, "expiration": now + 3600}
