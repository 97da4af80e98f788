-- Forwards everything that Orthanc stores to senonode, in order, and again after an outage of either.
-- In Orthanc's configuration:
--   "LuaScripts": ["/etc/orthanc/orthanc-route.lua"],
--   "DicomModalities": {"senonode": ["SENONODE", "127.0.0.1", 11112]}
--
-- Orthanc's log of changes is the queue, and a small file holds how far the node has acknowledged
-- it. What Orthanc stored before the script first ran is not sent: `senonode backfill` fetches that.
-- The node acknowledges and skips what it does not analyse, and its own reports cause no new ones.

local NODE = "senonode"

-- To spare the network, list the modalities to send. Rejection notes are KO, and readers' outlines
-- and the node's own signed reports are SR, PR or SEG, so keep those:
--   local MODALITIES = { MG = true, US = true, KO = true, SR = true, PR = true, SEG = true }
local MODALITIES = nil

-- Give a full path here if Orthanc's folders are relative or cannot be written to.
local configuration = GetOrthancConfiguration()
local folder = configuration["IndexDirectory"] or configuration["StorageDirectory"] or "OrthancStorage"
local PLACE_FILE = folder .. "/senonode-route.txt"

local BATCH = 100
local PAUSE_SECONDS = 3
local MOST_REFUSALS = 3

local place -- The number of the last change that has been dealt with.
local sending -- The job under way: its id, its instances and the number of its last change.
local singly_until = 0 -- After a refusal, instances go one by one up to this change.
local refusals = 0

local function get(path)
  local answer = RestApiGet(path)
  return answer and ParseJson(answer)
end

local function post(path, body)
  local done, answer = pcall(RestApiPost, path, body)
  return done and answer and ParseJson(answer)
end

local function advance(number)
  place, refusals = math.floor(number), 0
  local file = io.open(PLACE_FILE .. ".new", "w")
  if file and file:write(string.format("%d\n", place)) and file:close() then
    if not os.rename(PLACE_FILE .. ".new", PLACE_FILE) then
      os.remove(PLACE_FILE) -- Windows does not rename over a file.
      os.rename(PLACE_FILE .. ".new", PLACE_FILE)
    end
  else
    print("senonode: cannot write " .. PLACE_FILE .. "; a restart of Orthanc would lose the queue")
  end
end

local function wanted(instance)
  local series = MODALITIES and get("/instances/" .. instance .. "/series")
  return not series or MODALITIES[series["MainDicomTags"]["Modality"]]
end

local function forward()
  while place and not sending do
    local limit = place < singly_until and 1 or BATCH
    local changes = get(string.format("/changes?since=%d&limit=%d", place, limit))["Changes"]
    if #changes == 0 then
      return
    end
    local instances, last = {}, changes[#changes]["Seq"]
    for _, change in ipairs(changes) do
      if change["ChangeType"] == "NewInstance" and wanted(change["ID"]) then
        table.insert(instances, change["ID"])
      end
    end
    if #instances == 0 then
      advance(last)
    else
      local request = '{"Synchronous": false, "Resources": ' .. DumpJson(instances, true) .. "}"
      local job = post("/modalities/" .. NODE .. "/store", request)
      if not job then
        print("senonode: cannot start sending; is '" .. NODE .. "' in DicomModalities?")
        return
      end
      sending = { id = job["ID"], instances = instances, last = last }
    end
  end
end

-- Orthanc before 1.11.1 has no timer for scripts. This delays only other Lua events.
local function pause()
  local windows = package.config:sub(1, 1) == "\\"
  os.execute(string.format(windows and "ping -n %d 127.0.0.1 >NUL" or "sleep %d", PAUSE_SECONDS))
end

-- The node is up and has room, so it is what was sent that it will not take.
local function was_refused(job_id)
  local job = get("/jobs/" .. job_id)
  local no_room = job and string.find(string.lower(job["ErrorDetails"] or ""), "0xa7")
  return not no_room and post("/modalities/" .. NODE .. "/echo", "{}")
end

function Initialize()
  local newest = get("/changes?last")["Last"]
  local file = io.open(PLACE_FILE) or io.open(PLACE_FILE .. ".new")
  local stored = file and tonumber(file:read("*a"))
  if file then
    file:close()
  end
  advance(math.min(stored or newest, newest))
  forward()
end

function OnStoredInstance()
  forward()
end

function OnStableStudy()
  forward()
end

function OnJobSuccess(job_id)
  if sending and sending.id == job_id then
    advance(sending.last)
    sending = nil
    forward()
  end
end

function OnJobFailure(job_id)
  if not (sending and sending.id == job_id) then
    return
  end
  local failed = sending
  sending = nil
  if not was_refused(job_id) then
    pause()
  elseif #failed.instances > 1 then
    singly_until = failed.last
  elseif refusals + 1 < MOST_REFUSALS then
    refusals = refusals + 1
  else
    -- One object that the node will never take must not hold up the rest.
    print("senonode: the node refuses instance " .. failed.instances[1] .. "; it is left out")
    advance(failed.last)
  end
  forward()
end
