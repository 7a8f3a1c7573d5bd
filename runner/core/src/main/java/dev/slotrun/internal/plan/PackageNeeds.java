package dev.slotrun.internal.plan;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Engine;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.command.CommandSpec.Program;
import dev.slotrun.internal.command.PlainCall;
import dev.slotrun.internal.packages.Requirements;
import dev.slotrun.internal.packages.ScriptHeader;
import dev.slotrun.internal.site.Site;
import dev.slotrun.spi.LauncherInfo;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds out which packages a command asks for. Every command comes through here, and most ask for none. */
public final class PackageNeeds {
    private static final int HEAD_BYTES = 64 << 10;
    /** The graalpy engine states no version, and this is the Python that it implements. */
    private static final String GRAALPY_LANGUAGE = "3.12";

    private final CommandSpec command;
    private final LauncherInfo host;
    private final CommandFiles files;
    private final List<String> scripts = new ArrayList<>();
    private @Nullable Requirements wanted;
    private boolean needsShell;

    private PackageNeeds(Site site, Plan plan) {
        command = plan.command();
        host = site.host();
        files = new CommandFiles(site, plan);
    }

    public static PackageNeeds of(Site site, Plan plan) {
        PackageNeeds needs = new PackageNeeds(site, plan);
        needs.wanted = needs.find(plan.cwd());
        return needs;
    }

    /** Null if it asks for none. */
    public @Nullable Requirements requirements() {
        return wanted;
    }

    /** The text of each script, as far as that was read. */
    public List<String> scripts() {
        return scripts;
    }

    /** How this command would get the package that holds a module. The two often have different names. */
    public String howToDeclare() {
        String header =
                "start the script with the three lines `# /// script`, `# dependencies = [\"PACKAGE\"]` and `# ///`";
        if (command.requirements() != null) {
            return "add its package to " + command.requirements().getFileName();
        }
        if (command.work() != null || !command.packages().isEmpty()) {
            return "add its package to `packages`";
        }
        if (needsShell || scripts.isEmpty()) {
            return "no script's header was read, since that takes a plain call such as `python3 main.py`, with no cd, "
                    + "redirection, pipe or variable; call it so, and " + header;
        }
        return wanted == null && scripts.stream().noneMatch(text -> text.contains(ScriptHeader.OPENING))
                ? "to have its package installed, " + header
                : "add its package to the dependencies in the script's header";
    }

    private @Nullable Requirements find(@Nullable Path cwd) {
        if (command.requirements() != null) {
            wanted().readFile(command.requirements());
        }
        if (!command.packages().isEmpty()) {
            wanted().addAll(command.packages());
        }
        if (command.program() instanceof Program.Script script) {
            readScript(script.file());
        } else if (command.program() instanceof Program.Source source) {
            readSource(source.text(), null);
        } else if (command.program() instanceof Program.Shell shell) {
            List<List<String>> calls = PlainCall.split(shell.text()).orElse(List.of());
            needsShell = calls.isEmpty();
            for (List<String> words : calls) {
                // Any other program, such as cd, may change what the later words mean.
                if (!host.isPython(words.getFirst())) {
                    needsShell = true;
                    break;
                }
                readCall(words, cwd);
            }
        }
        if (wanted == null || wanted.isEmpty()) {
            return null;
        }
        if (command.engine() == Engine.GRAALPY) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "the graalpy engine cannot install packages; use the engine auto or cold, which run CPython");
        }
        if (command.lock() != null) {
            wanted.lockTo(command.lock());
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
        scripts.add(text);
        if (text.contains(ScriptHeader.OPENING)) {
            ScriptHeader.read(
                    text,
                    script == null ? "the script" : script.toString(),
                    script == null ? null : script.getParent(),
                    command.engine() == Engine.GRAALPY ? GRAALPY_LANGUAGE : host.pythonVersion(),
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
