package dev.slotrun.internal.bases;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.RunnerException;
import dev.slotrun.base.JsonText;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.launcher.Connection;
import dev.slotrun.internal.launcher.Launcher;
import dev.slotrun.internal.launcher.Message;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.SlotRequest;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Has the launcher make a base: a confined command with its packages as its one grant, and no network. */
final class BaseMaker {
    private static final int MAX_SECONDS = 180;
    private static final int MAX_REASON = 500;

    private final Launcher launcher;

    /** Its message says why, in words for the step's author. */
    static final class Unfit extends Exception {
        Unfit(String why) {
            super(why);
        }
    }

    BaseMaker(Launcher launcher) {
        this.launcher = launcher;
    }

    /** {@code isAwaited} gives it the processor share of a command. */
    Base make(Recipe recipe, boolean isAwaited) throws Unfit, IOException {
        Connection connection = launcher.open("base", requestFor(recipe, isAwaited));
        CompletableFuture<Void> answered = new CompletableFuture<Void>().orTimeout(MAX_SECONDS, TimeUnit.SECONDS);
        CompletableFuture<Void> _ = answered.exceptionally(_ -> {
            connection.hangUp();
            return null;
        });
        StringBuilder log = new StringBuilder();
        boolean isKept = false;
        try {
            Message answer;
            do {
                answer = connection.receive((_, chunk) -> keepEnd(log, chunk)).orThrow();
            } while (answer.event().equals("started"));
            if (!answered.complete(null)) {
                throw new Unfit("its imports took over " + MAX_SECONDS + " s");
            }
            if (!answer.event().equals("kept")) {
                throw new Unfit(whyItEnded(answer, log));
            }
            if (recipe.imports().isEmpty() && !log.isEmpty()) {
                throw new Unfit(
                        "a start-up hook of the configured Python prints, which it would have to for every step");
            }
            isKept = true;
            Message summary = answer.object("summary");
            return new Base(
                    recipe,
                    answer.text("base"),
                    answer.size("bytes"),
                    summary.number("modules"),
                    summary.texts("left_out"),
                    summary.texts("failed"),
                    connection);
        } catch (RunnerException refused) {
            throw new Unfit(String.valueOf(refused.getMessage()));
        } finally {
            answered.complete(null);
            if (!isKept) {
                connection.close();
            }
        }
    }

    private Map<String, Object> requestFor(Recipe recipe, boolean isAwaited) {
        Path packages = recipe.packages();
        SlotRequest command = new SlotRequest(
                recipe.uid(),
                recipe.slotName(),
                "",
                List.of(new SlotRequest.Call(recipe.python(), List.of("python3"))),
                null,
                launcher.info().namespaces() ? launcher.info().home() : Path.of("/"),
                recipe.variables(),
                true,
                Network.NONE,
                packages == null ? List.of() : List.of(new Grant(packages, Grant.Access.READ, false)),
                Map.of(),
                List.of(),
                null,
                false,
                null);
        Map<String, Object> request = command.toMessage(recipe.limits(), "");
        request.putAll(JsonText.object(
                "kind",
                "base",
                "assigned",
                !recipe.user().isEmpty(),
                "background",
                !isAwaited,
                "recipe",
                JsonText.object("imports", recipe.importList(), "varying", recipe.varyingList())));
        return request;
    }

    private static void keepEnd(StringBuilder log, byte[] chunk) {
        log.append(new String(chunk, UTF_8)).delete(0, Math.max(0, log.length() - MAX_REASON));
    }

    private static String whyItEnded(Message exited, StringBuilder log) {
        List<String> lines = log.toString().strip().lines().toList();
        if (!exited.text("limit").isEmpty()) {
            return "making it reached the limit on " + exited.text("limit");
        }
        return lines.isEmpty() ? "making it ended with code " + exited.number("code") : lines.getLast();
    }
}
