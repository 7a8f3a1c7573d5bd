package dev.slotrun.e2b.internal.templates;

import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.Fields;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One instruction of a build. {@code filesHash} names the upload of a COPY, and is empty for the others. */
record Step(Type type, List<String> args, String filesHash, boolean force) {
    enum Type {
        RUN(1, 2, "a command, and perhaps a user"),
        COPY(2, 4, "a source and a target, and perhaps an owner and an octal mode"),
        ENV(2, Integer.MAX_VALUE, "pairs of a name without = and a value"),
        WORKDIR(1, 1, "a path"),
        USER(1, 1, "the name of a user");

        private final int fewest;
        private final int most;
        private final String takes;

        Type(int fewest, int most, String takes) {
            this.fewest = fewest;
            this.most = most;
            this.takes = takes;
        }
    }

    static Step parse(Fields fields) {
        String name = fields.requiredText("type");
        Type type = Stream.of(Type.values())
                .filter(one -> one.name().equalsIgnoreCase(name))
                .findAny()
                .orElseThrow(() -> Refusals.invalid("the step %.40s is not supported by Slotrun; use one of %s"
                        .formatted(name, List.of(Type.values()))));
        Step step = new Step(type, fields.texts("args"), fields.text("filesHash", ""), fields.flag("force", false));
        // These say how the client uploads, and some clients send them along.
        List.of("forceUpload", "resolveSymlinks", "gzip").forEach(fields::untyped);
        fields.refuseOthers();
        if (!step.isWellFormed()) {
            throw Refusals.invalid("the step '%s' is malformed; %s takes %s".formatted(step, type, type.takes));
        }
        if (type == Type.COPY) {
            BuildFiles.requireHash(step.filesHash);
        }
        return step;
    }

    private boolean isWellFormed() {
        if (args.size() < type.fewest
                || args.size() > type.most
                || String.join("", args).contains("\0")) {
            return false;
        }
        return switch (type) {
            case RUN -> true;
            case COPY -> !arg(1).isEmpty() && arg(3).matches("[0-7]{0,5}");
            case ENV ->
                args.size() % 2 == 0
                        && IntStream.range(0, args.size() / 2)
                                .allMatch(pair -> arg(2 * pair).matches("[^=]+"));
            case WORKDIR -> !arg(0).isEmpty();
            case USER -> arg(0).matches("\\w[\\w.-]{0,31}");
        };
    }

    /** Empty if it was left out. */
    String arg(int index) {
        return index < args.size() ? args.get(index) : "";
    }

    @Override
    public String toString() {
        return "%s %.1000s".formatted(type, String.join(" ", args).strip());
    }
}
