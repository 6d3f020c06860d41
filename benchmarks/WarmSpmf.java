import ca.pfv.spmf.gui.CommandProcessor;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Scanner;

/** Keeps one JVM warm: reads "algorithm, input, output, parameters" by tabs, and prints seconds. */
public class WarmSpmf {
    public static void main(String[] unused) throws Exception {
        PrintStream replies = System.out;
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        Scanner jobs = new Scanner(System.in);
        replies.println("ready");
        while (jobs.hasNextLine()) {
            String[] job = jobs.nextLine().split("\t");
            long start = System.nanoTime();
            CommandProcessor.runAlgorithm(job[0], job[1], job[2], Arrays.copyOfRange(job, 3, job.length));
            replies.println((System.nanoTime() - start) / 1e9);
        }
    }
}
