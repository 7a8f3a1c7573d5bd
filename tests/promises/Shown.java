import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Exit;
import dev.slotrun.Json;
import dev.slotrun.Limits;
import dev.slotrun.Monitor;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.Slots;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.ArtifactRequest;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Artifacts;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.egress.Egress;
import dev.slotrun.egress.Network;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * A program that follows the released docs: their snippets, and each name in their tables. Add to it, and change a line
 * only by an upgrade step of the CHANGELOG. It prints lines of a name and a value, which test_java.py checks.
 */
class Shown {
    record Invoice(String customer, int total) {}

    void main() throws Exception {
        aScript();
        try (Runner runner = Runner.builder().build()) {
            anOutcome(runner);
            cancelling(runner);
            artifacts(runner, Path.of("state"));
            aLock(runner);
            commandTable(runner);
        }
        runnerTable();
    }

    void show(String name, Object... values) {
        System.out.println(name + ": " + List.of(values));
    }

    void aScript() {
        try (Runner runner = Runner.builder().build()) {
            Command command = Command.script(Path.of("steps/invoice/main.py"))
                    .input(Map.of("customer", "corner shop"))
                    .allowRead(Path.of("prices.csv"))
                    .timeout(Duration.ofSeconds(30))
                    .build();
            Invoice invoice = runner.run(command).requireOutput().as(Invoice.class);
            show("a script", invoice);
        }
    }

    void anOutcome(Runner runner) {
        show(
                "an outcome",
                verdict(runner, Command.shell("true").build()),
                verdict(runner, Command.shell("printf why >&2; exit 1").build()),
                verdict(runner, Command.shell("sleep 99").timeout(Duration.ofMillis(100)).build()),
                verdict(runner, Command.source("b'x' * (200 << 20)").limits(Limits.UNSET.withMemoryMb(64)).build()));
    }

    String verdict(Runner runner, Command command) {
        Outcome outcome = runner.run(command);
        String verdict = switch (outcome.exit()) {
            case Exit.Code(int code) -> code == 0 ? "done" : outcome.stderr().text();
            case Exit.TimedOut(Duration limit) -> "took over " + limit;
            case Exit.LimitExceeded(Exit.Resource resource, int _) -> "ran out of " + resource;
            case Exit.Cancelled() -> "cancelled";
        };
        return verdict;
    }

    void cancelling(Runner runner) {
        Command command = Command.shell("echo heard by the listener").build();
        Cancellation cancellation = new Cancellation();   // cancellation.cancel() from any thread ends the command
        runner.run(command, (stream, chunk) -> System.err.write(chunk, 0, chunk.length), cancellation);
        Command endless = Command.shell("echo up; sleep 99").build();
        show("cancelling", runner.run(endless, (_, _) -> CompletableFuture.runAsync(cancellation::cancel), cancellation).exit());
    }

    void artifacts(Runner runner, Path state) throws Exception {
        Artifacts mine = ArtifactStore.inStateFolder(state, ArtifactLimits.DEFAULT).of("default");
        ArtifactRef mail = mine.putFolder(Path.of("mail"), "mail", Progress.NONE).ref();

        Command.Builder step = Command.script(Path.of("sort.py"));
        var request = new ArtifactRequest(List.of(mail), new ArtifactRequest.Collect("sorted", "out"));
        Attachment attachment = mine.attach(request, null, step);
        runner.run(step.build());
        Optional<ArtifactRef> sorted = attachment.collected();
        show("artifacts", mail, sorted.orElseThrow(), Storage.class.isInterface(), ArtifactException.Reason.NO_ROOM);
    }

    void aLock(Runner runner) {
        Command.Builder builder = Command.script(Path.of("steps/locked/main.py"))
                .requirements(Path.of("steps/locked/requirements.txt"));
        String lock = runner.newPackageLocker(new Cancellation()).lock(builder.build()).orElseThrow();
        runner.run(builder.lock(lock).build());
        show("a lock", lock.lines().findFirst().orElseThrow(), runner.run(builder.build()).requireOutput());
    }

    void commandTable(Runner runner) throws Exception {
        Outcome outcome = runner.run(Command.script(Path.of("steps/table/main.py"), "argument")
                .input(Json.parse("{\"z\":1.0,\"a\":[]}"))
                .env("NAME", "value")
                .allowRead(Path.of("prices.csv"))
                .allowWrite(Path.of("work"))
                .block(Path.of("work/hidden"))
                .blockWrite(Path.of("work/kept"))
                .allowNetwork(false)
                .workingDirectory(Path.of("work"))
                .outputDir(Path.of("out"))
                .timeout(Duration.ofMinutes(2))
                // Upgrade step of a7f6664: a fifth component.
                .limits(new Limits(256, 64, 1.0, 16, null))
                .engine(Engine.COLD)
                .user("ann")
                .build());
        Json value = outcome.output().orElseThrow();
        ByteArrayOutputStream written = new ByteArrayOutputStream();
        value.writeTo(written);
        show("a value", value, Files.readString(Path.of("out/result.json")));
        show("its bytes", new String(value.toBytes()), written, StandardCharsets.UTF_8.decode(value.asBuffer()));
        show(
                "its outcome",
                outcome.succeeded(),
                outcome.outputError(),
                outcome.stdout().text().strip(),
                outcome.engine(),
                outcome.time(Outcome.Phase.RUN).isPositive(),
                outcome.base() != null);
        show(
                "networks",
                runner.run(Command.shell("true").allowNetwork(true).build()).succeeded(),
                runner.run(Command.shell("true").network(Network.PUBLIC).build()).succeeded(),
                runner.run(Command.shell("true").allowHost("127.0.0.1:9").build()).succeeded());
        show("constants", Engine.AUTO, Exit.Resource.WRITE, RunnerException.Reason.PACKAGES,
                RunnerException.Reason.UNAVAILABLE, RunnerException.Reason.OUTAGE);
    }

    void runnerTable() {
        List<Object> heard = new CopyOnWriteArrayList<>();
        Runner.Builder builder = Runner.builder()
                .python(Path.of("/usr/bin/python3"))
                .preload("csv")
                .systemPath(Path.of("mail").toAbsolutePath())
                .warmMemory(64 << 20)
                .maxConcurrent(2)
                .maxQueue(2)
                .limits(Limits.UNSET.withProcesses(64))
                .maxResultBytes(1 << 20)
                .stateDir(Path.of("other-state"))
                .docsDir(Path.of("work"))
                .slots(Slots.auto())
                .group(48400)
                .uidRange(48401, 48410)
                .allowGraalpy(false)
                .egress(Egress.DEFAULT)
                .monitor(new Monitor() {
                    @Override
                    public void onOutcome(String user, Outcome outcome) {
                        heard.add(outcome.stdout().text().strip());
                    }

                    @Override
                    public void onRefusal(String user, RunnerException refusal) {
                        heard.add(refusal.reason());
                    }
                });
        try (Runner runner = builder.build()) {
            runner.start(Engine.AUTO);
            runner.run(Command.shell("id -g").build());
            try {
                runner.run(Command.source("").engine(Engine.GRAALPY).build());
            } catch (RunnerException refusal) {
                heard.add("thrown");
            }
            show("a runner", heard, runner.host().hasSlots(), runner.warmMemory().limit(),
                    runner.drain(Duration.ofMinutes(1)));
        }
        try (Runner runner = Runner.builder().launcher(Path.of("absent.sock")).build()) {
            runner.run(Command.shell("true").build());
        } catch (RunnerException refusal) {
            show("no launcher", refusal.getMessage().contains("absent.sock"));
        }
    }
}
