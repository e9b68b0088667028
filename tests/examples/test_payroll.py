from processor.examples.payroll import RunApproved, RunFinished, Salary, Transfer, TransferEnded, app
from processor.testing import explore, maybe


def test_one_run_starts_an_instance_for_each_salary_and_adds_up_how_they_ended(saga_kit):
    kit = saga_kit(app)
    kit.send(RunApproved("june", {f"e{number}": 1000 + number for number in range(200)}))
    silent, bounced, *others = kit.emitted(Transfer)
    assert len(kit.instances(Salary)) == 200
    kit.send(TransferEnded(bounced.salary_id, False), *(TransferEnded(each.salary_id, True) for each in others))
    assert kit.emitted(RunFinished) == []
    assert kit.advance(days=2)[-1] == RunFinished("june", 198, [silent.employee, bounced.employee])


def test_an_empty_run_finishes_at_once(saga_kit):
    assert saga_kit(app).send(RunApproved("june", {})) == [RunFinished("june", 0, [])]


def test_in_any_order_everyone_is_paid_once_and_counted_once():
    def bank(event):
        if isinstance(event, Transfer):
            return maybe(TransferEnded(event.salary_id, True), TransferEnded(event.salary_id, False))

    def all_are_counted(kit):
        [summary] = kit.emitted(RunFinished)
        assert summary.paid + len(summary.unpaid) == len(kit.emitted(Transfer)) == 2

    assert explore(app, [RunApproved("june", {"a": 1, "b": 2})], replies=bank, at_end=all_are_counted).exhaustive
