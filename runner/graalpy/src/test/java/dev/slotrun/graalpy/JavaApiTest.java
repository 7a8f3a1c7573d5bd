package dev.slotrun.graalpy;

import static dev.slotrun.graalpy.Steps.RUNNER;
import static dev.slotrun.graalpy.Steps.outputOf;
import static dev.slotrun.graalpy.Steps.step;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Exit;
import dev.slotrun.Json;
import dev.slotrun.Limits;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class JavaApiTest {
    record Total(String name, long sum) {}

    @Test
    void aValueComesBackAsExactJsonOrAsARecord() {
        String exact = "{\"z\":123456789012345678901234567890,\"a\":[1.0,-0.0,\"é\"]}";
        assertThat(outputOf(step("set_output(get_input())").input(Json.parse(exact))))
                .isEqualTo(exact);
        Command sum = step("set_output({'name': 'n', 'sum': sum(get_input())})")
                .input(List.of(1, 2))
                .build();
        assertThat(RUNNER.run(sum).requireOutput().as(Total.class)).isEqualTo(new Total("n", 3));
    }

    @Test
    void sourceTextRunsWithNothingOnDisk() {
        String[] paths = RUNNER.run(step("""
                        for path in (os.path.expanduser("~/own"), "/tmp/slotrun-in-memory-only"):
                            open(path, "w").close()
                        set_output([__file__, os.environ["STEP_OUTPUT_DIR"], os.getcwd(), path, sys.base_prefix])
                        """).build()).requireOutput().as(String[].class);
        assertThat(paths)
                .hasSize(5)
                .allSatisfy(path -> assertThat(Path.of(path)).doesNotExist());
        assertThat(Path.of("/slot")).doesNotExist();
    }

    @Test
    void anExceptionReadsLikePythonsOwn() {
        Outcome failed = RUNNER.run(Command.source("def f():\n    return {}['k']\nf()\n")
                .engine(Engine.GRAALPY)
                .build());
        assertThat(failed.exit()).isEqualTo(new Exit.Code(1));
        assertThat(failed.stderr().text())
                .startsWith("Traceback (most recent call last):\n")
                .contains("main.py\", line 2, in f\n    return {}['k']\n")
                .doesNotContain("slotrun")
                .endsWith("KeyError: 'k'\n");
        assertThatThrownBy(failed::requireOutput).hasMessageContainingAll("exited with code 1", "KeyError: 'k'");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "while True: pass",
                "while True:\n try:\n  while True: pass\n except BaseException: pass",
                "import time; time.sleep(1000)",
                "import threading; threading.Thread(target=lambda: all(iter(lambda: 1, 0))).start()"
            })
    void aStepThatNeverEndsTimesOutAndStops(String python) {
        Duration limit = Duration.ofMillis(700);
        assertThat(RUNNER.run(step(python).timeout(limit).build()).exit()).isEqualTo(new Exit.TimedOut(limit));
        assertThat(outputOf(step("set_output(1)"))).isEqualTo("1");
        awaitNoPythonRunning();
    }

    @Test
    void endlessRecursionFailsOnlyThatStep() {
        assertThat(RUNNER.run(step("def f(): f()\nf()").build()).stderr().text())
                .contains("[Previous line repeated", "RecursionError: maximum recursion depth exceeded");
        assertThat(outputOf(step("def f(n): return n and 1 + f(n - 1)\nset_output(f(990))")))
                .isEqualTo("990");
    }

    @Test
    void aListenerHearsLogsWhileTheStepRunsAndCanCancelIt() {
        Cancellation cancellation = new Cancellation();
        StringBuilder heard = new StringBuilder();
        Outcome outcome = RUNNER.run(
                step("sys.stderr.write('ready')\nwhile True: pass").build(),
                (stream, chunk) -> {
                    heard.append(stream).append(' ').append(new String(chunk, UTF_8));
                    cancellation.cancel();
                },
                cancellation);
        assertThat(outcome.exit()).isEqualTo(new Exit.Cancelled());
        assertThat(heard).hasToString("STDERR ready");
    }

    @Test
    void anInterruptCancels() {
        Outcome outcome = RUNNER.run(
                step("print()\nwhile True: pass").build(),
                (_, _) -> Thread.currentThread().interrupt(),
                new Cancellation());
        assertThat(Thread.interrupted()).isTrue();
        assertThat(outcome.exit()).isEqualTo(new Exit.Cancelled());
        awaitNoPythonRunning();
    }

    @Test
    void closingTheRunnerEndsItsStepsAndRefusesNewOnes() {
        Runner own = Runner.builder().build();
        Command endless = step("print()\nwhile True: pass").build();
        CompletableFuture<Void> started = new CompletableFuture<>();
        var outcome = CompletableFuture.supplyAsync(
                () -> own.run(endless, (_, _) -> started.complete(null), new Cancellation()));
        CompletableFuture.anyOf(started, outcome).join();
        own.close();
        assertThat(outcome.join().exit()).isEqualTo(new Exit.Cancelled());
        assertThatThrownBy(() -> own.run(endless)).hasFieldOrPropertyWithValue("reason", RunnerException.Reason.CLOSED);
    }

    @Test
    void aFullTempFolderIsALimitAndNotAnExit() {
        Outcome outcome = RUNNER.run(step("open('/tmp/big', 'wb').write(bytes(2 << 20))")
                .limits(Limits.UNSET.withTmpMb(1))
                .build());
        assertThat(outcome.exit()).isEqualTo(new Exit.LimitExceeded(Exit.Resource.TMP, 1));
        assertThat(outcome.stderr().text()).contains("[Errno 28] No space left on device");
    }

    @ParameterizedTest
    @CsvSource({"64,,,memory", ",8,,processes", ",,1,cpus"})
    void aLimitThatCannotBeEnforcedIsRefusedByName(Integer memory, Integer processes, Double cpus, String name) {
        assertThatThrownBy(() -> RUNNER.run(step("").limits(new Limits(memory, processes, cpus, null, null))
                        .build()))
                .isInstanceOf(RunnerException.class)
                .hasMessageContainingAll("graalpy", "limit on " + name);
    }

    @Test
    void withNoCpythonTheOtherEnginesNameThisOne() {
        assertThatThrownBy(() -> RUNNER.run(Command.source("").build())).hasMessageContaining("--engine graalpy");
    }

    @Test
    void stepsRunSideBySide() {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            var values = IntStream.range(0, 6)
                    .mapToObj(number -> CompletableFuture.supplyAsync(
                            () -> outputOf(step("set_output(get_input())").input(number)), threads))
                    .toList();
            assertThat(values).map(CompletableFuture::join).containsExactly("0", "1", "2", "3", "4", "5");
        }
    }

    @Test
    void aFileThatWasNeverClosedIsWrittenAsOnCpython(@TempDir Path folder) {
        assertThat(outputOf(step("""
                        open("first", "w").write("1")
                        open(os.environ["STEP_OUTPUT_DIR"] + "/result.json", "w").write(open("first").read() + "2")
                        """).outputDir(folder))).isEqualTo("12");
    }

    @Test
    void anEditedModuleIsReadAgain(@TempDir Path folder) throws IOException {
        for (String value : List.of("1", "2")) {
            Files.writeString(folder.resolve("shared.py"), "value = " + value);
            assertThat(outputOf(step("import shared; set_output(shared.value)")
                            .allowWrite(folder)
                            .env("PYTHONPATH", folder.toString())))
                    .isEqualTo(value);
        }
    }

    @Test
    void noStatePassesBetweenStepsAndTheHeapStaysFlat() {
        Command.Builder marking = step("""
                import builtins, agentworks_output, keyword
                holders = [builtins, os, agentworks_output, keyword]
                found = [hasattr(holder, "mark") for holder in holders]
                found += ["MARK" in os.environ, os.path.exists("/tmp/mark"), os.path.exists("mark")]
                for holder in holders:
                    holder.mark = bytearray(1 << 20)
                os.environ["MARK"] = "1"
                open("/tmp/mark", "wb").write(os.mark)
                open("mark", "w")
                set_output(any(found))
                """);
        long[] heap = new long[2];
        for (int lap = 0; lap < heap.length; lap++) {
            for (int count = 0; count < 20; count++) {
                assertThat(outputOf(marking)).isEqualTo("false");
            }
            awaitNoPythonRunning();
            System.gc();
            heap[lap] = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        }
        // Keeping the contexts would add at least 80 MiB, and keeping their files 20.
        assertThat(heap[1] - heap[0]).isLessThan(15 << 20);
    }

    private static void awaitNoPythonRunning() {
        await().atMost(Duration.ofMinutes(1))
                .until(() -> Thread.getAllStackTraces().values().stream()
                        .flatMap(Arrays::stream)
                        .noneMatch(frame -> frame.getClassName().contains("graal.python.nodes")));
    }
}
