# A PBS hook that reruns a job which exits 85. To install it, as root on the server:
#
#   qmgr -c 'create hook tidynode event="queuejob,execjob_preterm,execjob_epilogue"'
#   qmgr -c 'import hook tidynode application/x-python default /usr/local/share/tidynode/examples/pbs-rerun.py'
import pbs

event = pbs.event()
job = event.job

if event.type == pbs.QUEUEJOB:
    # The execution hosts are not told of qsub -r n.
    job.Variable_List["TIDYNODE_RERUN"] = "yes" if job.Rerunable else "no"
elif event.type == pbs.EXECJOB_PRETERM:
    # On the first host only qdel leads here. The job saves and may exit 85, but must not come back.
    if str(job.in_ms_mom()) == "True":
        job.Variable_List["TIDYNODE_RERUN"] = "no"
elif job.Exit_status == 85 and job.Variable_List.get("TIDYNODE_RERUN") == "yes":
    job.rerun()
    event.reject("exit 85: the job is rerun")
