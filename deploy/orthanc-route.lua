-- Routes everything that Orthanc stores to senonode. In Orthanc's configuration:
--   "LuaScripts": ["/etc/orthanc/orthanc-route.lua"],
--   "DicomModalities": {"senonode": ["SENONODE", "127.0.0.1", 11112]}
-- The node acknowledges and skips what it does not analyse, its own reports included, so this
-- cannot loop. To spare the network, route only when tags["Modality"] is MG, US, SR, PR or SEG.
-- Orthanc does not send again by itself while the node is down: resubmit its failed jobs, or
-- run `senonode backfill --send-reports` for those days.
function OnStoredInstance(instanceId, tags, metadata, origin)
  SendToModality(instanceId, "senonode")
end
