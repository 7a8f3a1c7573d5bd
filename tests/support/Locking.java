import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Outcome;
import dev.slotrun.PackageLocker;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Drives the Java API's locks. Each line is {@code VERB USER FOLDER}, and gets one line in answer. */
class Locking {
    public static void main(String[] arguments) throws Exception {
        try (Runner runner = Runner.builder().python(Path.of(arguments[0])).build()) {
            for (String line = IO.readln(); line != null; line = IO.readln()) {
                String[] words = line.split(" ");
                try {
                    IO.println(answer(runner, words[0], words[1], Path.of(words[2])));
                } catch (RunnerException refusal) {
                    IO.println(refusal.reason() + " " + refusal.getMessage().replace('\n', ' '));
                }
            }
        }
    }

    static String answer(Runner runner, String verb, String user, Path folder) throws Exception {
        Command.Builder command =
                Command.script(folder.resolve("main.py")).user(user).requirements(folder.resolve("requirements.txt"));
        command.allowHost("127.0.0.1");
        Path lock = folder.resolve("lock.txt");
        if (verb.equals("run")) {
            Outcome outcome = runner.run((Files.exists(lock) ? command.lock(Files.readString(lock)) : command).build());
            return outcome.requireOutput() + (outcome.stderr().text().isEmpty() ? "" : " after installing");
        }
        PackageLocker locker = runner.newPackageLocker(new Cancellation());
        Files.writeString(
                lock,
                (verb.equals("lock") ? locker.lock(command.build()) : locker.lockAsInstalled(command.build()))
                        .orElseThrow());
        return "locked";
    }
}
