package dev.slotrun;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Command.Program;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.PlainCall;
import dev.slotrun.internal.packages.Requirements;
import dev.slotrun.internal.packages.ScriptHeader;
import dev.slotrun.spi.LauncherInfo;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Finds out which packages a command asks for. Every command comes through here, and most ask for none. */
final class PackageNeeds {
    private static final int HEAD_BYTES = 64 << 10;
    /** The graalpy engine states no version, and this is the Python that it implements. */
    private static final String GRAALPY_LANGUAGE = "3.12";

    private final Command command;
    private final LauncherInfo host;
    private final CommandFiles files;
    private final Consumer<String> scripts;
    private @Nullable Requirements wanted;

    private PackageNeeds(Site site, Command command, Plan plan, PathResolver resolver, Consumer<String> scripts) {
        this.command = command;
        this.scripts = scripts;
        host = site.info();
        files = new CommandFiles(site, command, plan, resolver);
    }

    /** Null if it asks for none. {@code scripts} gets the text of each script, as far as that is read. */
    static @Nullable Requirements of(
            Site site, Command command, Plan plan, PathResolver resolver, Consumer<String> scripts) {
        return new PackageNeeds(site, command, plan, resolver, scripts).find(plan.cwd());
    }

    private @Nullable Requirements find(@Nullable Path cwd) {
        if (command.requirements != null) {
            wanted().readFile(command.requirements);
        }
        if (command.program instanceof Program.Script script) {
            readScript(script.file());
        } else if (command.program instanceof Program.Source source) {
            readSource(source.text(), null);
        } else if (command.program instanceof Program.Shell shell) {
            for (List<String> words : PlainCall.split(shell.text()).orElse(List.of())) {
                // Any other program, such as cd, may change what the later words mean.
                if (!PythonPrograms.isPython(words.getFirst(), host)) {
                    break;
                }
                readCall(words, cwd);
            }
        }
        if (wanted == null || wanted.isEmpty()) {
            return null;
        }
        if (command.engine == Engine.GRAALPY) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "the graalpy engine cannot install packages; use the engine auto or cold, which run CPython");
        }
        if (command.lock != null) {
            wanted.lockTo(command.lock);
        }
        return wanted;
    }

    private void readCall(List<String> words, @Nullable Path cwd) {
        int at = 1;
        for (; at < words.size() && words.get(at).startsWith("-"); at++) {
            String flags = words.get(at);
            for (int index = 1; index < flags.length(); index++) {
                char flag = flags.charAt(index);
                if (flag == 'c' || flag == 'm') {
                    return;
                }
                if (flag == 'W' || flag == 'X') {
                    at += index == flags.length() - 1 ? 1 : 0;
                    break;
                }
            }
        }
        if (at < words.size() && (cwd != null || words.get(at).startsWith("/"))) {
            try {
                readScript(cwd == null ? Path.of(words.get(at)) : cwd.resolve(words.get(at)));
            } catch (InvalidPathException beyondTheLocale) {
                // A JVM outside a UTF-8 locale cannot name the file, but Python can still run it.
            }
        }
    }

    private void readScript(Path script) {
        try (InputStream in = files.open(script)) {
            readSource(new String(in.readNBytes(HEAD_BYTES), UTF_8), script);
        } catch (IOException unreadable) {
            // Python says so itself, and an earlier call may yet make the file.
        }
    }

    private void readSource(String text, @Nullable Path script) {
        scripts.accept(text);
        if (text.contains(ScriptHeader.OPENING)) {
            ScriptHeader.read(
                    text,
                    script == null ? "the script" : script.toString(),
                    script == null ? null : script.getParent(),
                    command.engine == Engine.GRAALPY ? GRAALPY_LANGUAGE : host.pythonVersion(),
                    wanted());
        }
    }

    private Requirements wanted() {
        if (wanted == null) {
            wanted = new Requirements(files);
        }
        return wanted;
    }
}
